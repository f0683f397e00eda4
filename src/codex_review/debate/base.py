"""The base class of the pydantic models that a journal stores."""

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

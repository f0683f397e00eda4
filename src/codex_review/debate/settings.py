"""The settings of a review. They apply to every turn, including the turns after a resume."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import StringConstraints

from codex_review.debate.base import FrozenModel
from codex_review.debate.types import CODEX, LOCAL, SCRIPTED_PROGRAM, FailureThreshold, Side


class AgentSettings(FrozenModel):
    program: Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9-]*$")]
    """A key of `agents.registry.BACKENDS`, or SCRIPTED_PROGRAM."""
    model: str | None = None
    effort: str | None = None
    profile: str | None = None
    web: bool = False


class Settings(FrozenModel):
    local: AgentSettings
    codex: AgentSettings
    max_rounds: int = 10
    contract_rounds: int = 5
    idle_timeout: float = 900
    fail_on: FailureThreshold = "major"
    jobs: int = 4
    """The maximum number of concurrent shards for each side."""
    contracts: bool = True
    """False ends the review when the findings are settled."""
    language: str | None = None
    run_tests: bool = False
    """`resolve_settings` enables this by default. A review that was stored without it runs no test."""
    test_timeout: float = 120

    @property
    def is_demo(self) -> bool:
        return self.local.program == SCRIPTED_PROGRAM

    def replace_agents(self, agents: Mapping[Side, AgentSettings]) -> Settings:
        return self.model_copy(update={str(side): agent for side, agent in agents.items()})

    def get_agent_settings(self, side: Side) -> AgentSettings:
        return {LOCAL: self.local, CODEX: self.codex}[side]

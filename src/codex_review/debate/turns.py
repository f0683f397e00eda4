"""The results of a turn other than the reply: the conversation and, on error, the failure."""

from typing import Literal

from pydantic import Field

from codex_review.debate.base import FrozenModel

FailureKind = Literal[
    "missing", "too_old", "login", "sandbox", "rate_limit", "usage_limit", "server", "network",
    "idle", "context", "lost", "oversize", "crashed", "blocked", "reply", "refused", "provider", "unread",
]  # fmt: skip


class Conversation(FrozenModel):
    """A resumable conversation of an agent's CLI, with its cumulative usage."""

    id: str
    token_count: int = 0
    cost: float | None = None
    model: str | None = None
    """The model of the latest turn, or None if the CLI did not report it."""


class Failure(FrozenModel):
    kind: FailureKind
    cause: str
    remedy: str
    stderr: str = ""
    reset_timestamp: float | None = Field(default=None, ge=0, lt=1e11)
    """When the provider's limit resets, in seconds since the epoch. None if it is unknown."""

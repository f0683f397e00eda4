"""The interface between the review loop and an agent."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from codex_review.debate.settings import AgentSettings
from codex_review.debate.turns import Conversation, Failure, FailureKind
from codex_review.errors import ReviewError

ActivityKind = Literal["tool", "thought", "retry", "notice", "alive"]


@dataclass(frozen=True)
class AgentAccess:
    """The directories that an agent may read. All paths are absolute, with symlinks resolved."""

    root: Path
    """The snapshot directory."""
    cwd: Path
    input_directories: tuple[Path, ...] = ()
    """The readable directories, outside `root`, that contain the input files of the review."""
    dependency_directories: tuple[Path, ...] = ()
    """Installed packages in the user's project. Readable, except for their build caches."""
    user_directories: tuple[Path, ...] = ()
    """The user's project and its git directory. Unreadable, except for `dependency_directories`."""
    page_directory: Path | None = None
    """The one of `input_directories` that has this agent's pages."""


@dataclass(frozen=True)
class AgentConfig:
    """The parameters that are the same for every turn of one agent."""

    settings: AgentSettings
    access: AgentAccess
    schema: dict[str, Any]
    """The JSON schema of a reply."""
    temporary_directory: Path
    """A private directory for the CLI's input files, such as the schema."""
    reviews_directory: Path
    """All stored reviews. Unreadable, except for `access.root` and `access.input_directories`."""
    process_tag: str
    """Set in the environment of every process of this review, to identify orphan processes."""
    instructions: str = ""
    """Appended to the system prompt: the repository's instruction files, for the local agent only."""
    idle_timeout: float = 900


@dataclass(frozen=True)
class TurnRequest:
    prompt: str
    conversation: Conversation | None
    """The conversation to continue. None starts a new one."""
    cancel_event: threading.Event
    on_activity: Callable[[ActivityKind, str], None]
    """Called with one truncated, sanitized line. "alive" has no text, and "retry" does not reset the idle timeout."""
    on_conversation_opened: Callable[[str], None]
    """Called with the ID of a new conversation as soon as the CLI reports it."""


@dataclass(frozen=True)
class TurnResponse:
    text: str
    """The agent's reply, not validated and possibly empty."""
    conversation: Conversation
    has_read_files: bool
    """Whether a file read or a command succeeded during this turn."""
    has_searched_markers: bool = False
    """Whether the turn's tool calls extracted read markers from a page without its text."""
    truncated_page_markers: frozenset[str] = frozenset()
    """The codes of each page whose three markers all arrived, although the CLI truncated its text between them."""


@dataclass(frozen=True)
class HealthCheck:
    name: str
    detail: str
    failure: Failure | None = None
    is_conclusive: bool = True
    """False if the result cannot be determined without a model call."""


class AgentFailure(ReviewError):
    def __init__(
        self, kind: FailureKind, cause: str, remedy: str, stderr: str = "", reset_timestamp: float | None = None
    ) -> None:
        super().__init__(f"{cause} {remedy}".rstrip())
        self.failure = Failure(kind=kind, cause=cause, remedy=remedy, stderr=stderr, reset_timestamp=reset_timestamp)


class TurnCancelled(Exception):
    """`TurnRequest.cancel_event` was set, and the agent's processes have been terminated."""


class Agent(Protocol):
    def run_health_checks(self) -> list[HealthCheck]:
        """Check the version, login and sandbox without a model call. All checks must pass before `run_turn`."""

    def run_turn(self, request: TurnRequest) -> TurnResponse:
        """Run one turn to completion. Raises AgentFailure or TurnCancelled."""

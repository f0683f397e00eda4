"""The messages that other threads send to the worker thread through `Session.command_queue`."""

__lazy_modules__ = ["codex_review.debate.events"]

from dataclasses import dataclass
from typing import TYPE_CHECKING

from codex_review.debate.events import ConversationOpened, Decision
from codex_review.debate.types import Side

if TYPE_CHECKING:
    from codex_review.debate.reply import Reproduction


@dataclass(frozen=True)
class QuestionAnswered:
    is_accepted: bool


@dataclass(frozen=True)
class TakeoverRequested:
    """The user of a `show` session requests write access."""


@dataclass(frozen=True)
class StopRequested:
    """Wakes a worker that is blocked on the queue, so that it checks `Session.stop_event`."""


@dataclass(frozen=True)
class WaitRequested:
    """The user schedules a retry for the provider's reset time, or cancels it."""

    should_wait: bool


@dataclass(frozen=True)
class RequestCompleted:
    """The future of the request to `side` and `shard` has a result or an exception."""

    side: Side
    shard: int | None


@dataclass(frozen=True)
class EvaluationCompleted:
    """The future of the run of `reproduction`, or of only the edits if it is None, has a result or an exception."""

    finding_id: str
    reproduction: Reproduction | None


type UserMessage = Decision | QuestionAnswered | TakeoverRequested | StopRequested | WaitRequested
type AgentMessage = ConversationOpened | RequestCompleted
type WorkerMessage = UserMessage | AgentMessage | EvaluationCompleted

"""The events of a review. A journal stores one event per line."""

from typing import Annotated, Literal

from pydantic import Field

from codex_review.debate.base import FrozenModel
from codex_review.debate.evidence import Evidence
from codex_review.debate.reading_plan import ReadingPlan
from codex_review.debate.reply import Draft, Reply, ReportedFinding, Reproduction
from codex_review.debate.scope import Citation, Scope
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.debate.turns import Conversation, Failure
from codex_review.debate.types import SIDES, Author, ContractChoice, Mode, Severity, Side

FORMAT = 2


class TimestampedEvent(FrozenModel):
    timestamp: float = Field(default=0, ge=0, lt=1e11)
    """Seconds since the epoch, set when the event is recorded."""


class InheritedFinding(FrozenModel):
    """A finding that a recheck copies from the previous review."""

    finding: ReportedFinding
    raised_by: tuple[Author, ...]
    citation: Citation
    contract: Draft | None = None
    is_contract_ruled: bool = False
    is_unresolved: bool = False
    dismissal_reason: str | None = None
    """The user's reason, which may be empty, or None if the finding was not dismissed."""
    dismissal_id: str | None = None
    """The ID in the repository's dismissals, if the finding was dismissed."""
    reproduction: Reproduction | None = None
    """A test that reproduced the finding in an earlier review of the chain."""
    reproduction_author: Side | None = None


class Started(TimestampedEvent):
    type: Literal["started"] = "started"
    format: int = FORMAT
    id: str
    mode: Mode
    scope: Scope
    settings: Settings
    task: str = ""
    context: str = ""
    plan: str = ""
    previous_review_id: str | None = None
    """The review that this one continues or rechecks."""
    options_key: str = ""
    """A digest of the options that affect the prompts."""
    content_key: str = ""
    """A digest of the options, the base and the snapshot. Empty if the review cannot be reused."""
    chain_key: str = ""
    """Identifies the branch or the pull request, and the PATH arguments. Empty if the review is in no chain."""
    inherited_findings: tuple[InheritedFinding, ...] = ()
    last_finding_numbers: dict[Author, int] = Field(default_factory=dict)
    """For each author, the highest number in a finding ID of the earlier reviews of the chain."""
    reading_plan: ReadingPlan | None = None
    """None in a plan review, and in a review stored in format 1."""
    intent: str = ""
    """The pull request's title and description, and the commit messages."""
    is_trusted: bool = False
    """False for a pull request, in CI, with tests off, and in a recheck of such a review. A recheck then defaults
    to `run_tests=False`."""

    @property
    def has_open_findings(self) -> bool:
        return any(inherited.dismissal_reason is None for inherited in self.inherited_findings)

    @property
    def requires_agents(self) -> bool:
        """False for a continued review in which no file's diff has changed, and no finding is open."""
        plan = self.reading_plan
        has_changes = plan is None or bool(plan.pages) or plan.has_changed_optional_file
        return self.previous_review_id is None or has_changes or self.has_open_findings


class AgentEvent(TimestampedEvent):
    side: Side
    shard: int | None = None
    """The index of the shard. None for a debate turn, and for a blind review that is not split."""


class TurnStarted(AgentEvent):
    type: Literal["turn_started"] = "turn_started"


class ConversationOpened(AgentEvent):
    type: Literal["conversation_opened"] = "conversation_opened"
    id: str


class ConversationLost(AgentEvent):
    type: Literal["conversation_lost"] = "conversation_lost"


class ReplyRejected(AgentEvent):
    type: Literal["reply_rejected"] = "reply_rejected"
    validation_errors: tuple[str, ...]
    raw_reply: str
    conversation: Conversation
    has_read_files: bool


class Replied(AgentEvent):
    type: Literal["replied"] = "replied"
    reply: Reply
    conversation: Conversation
    finding_citations: dict[str, Citation] = Field(default_factory=dict)
    position_citations: dict[str, Citation] = Field(default_factory=dict)
    read_pages: tuple[int, ...] = ()
    """The numbers of the pages that the reply's markers proved."""


class TurnFailed(AgentEvent):
    type: Literal["turn_failed"] = "turn_failed"
    failure: Failure


class EvidenceRecorded(TimestampedEvent):
    """The result of one pending run for the finding `id`."""

    type: Literal["evidence_recorded"] = "evidence_recorded"
    id: str
    reproduction: Reproduction | None
    """Identifies the record. None if the run only checked the edits."""
    evidence: Evidence
    sandbox_error: str = ""
    """The cause of the failed self-test that prevented the run."""


class Paused(TimestampedEvent):
    """A round limit was reached. Only Continued or Concluded ends the pause."""

    type: Literal["paused"] = "paused"


class Finished(TimestampedEvent):
    type: Literal["finished"] = "finished"


class Stopped(TimestampedEvent):
    type: Literal["stopped"] = "stopped"


class Notice(TimestampedEvent):
    """A message that the report shows with the verdict."""

    type: Literal["notice"] = "notice"
    text: str


class Reused(TimestampedEvent):
    """A later run returned this review's result. The fields replace those of `Started`."""

    type: Literal["reused"] = "reused"
    id: str
    """Differs from the earlier ID if the result was copied to another branch or request."""
    scope: Scope
    settings: Settings
    chain_key: str
    is_trusted: bool


class FilesChanged(TimestampedEvent):
    type: Literal["files_changed"] = "files_changed"
    paths: tuple[str, ...]


class Ruled(TimestampedEvent):
    type: Literal["ruled"] = "ruled"
    id: str
    severity: Severity | None
    """The severity at which the finding is upheld, or None to close it."""
    reason: str = ""
    is_fixed: bool = False
    """True to close an inherited finding as fixed instead of dismissed."""


class ContractRuled(TimestampedEvent):
    type: Literal["contract_ruled"] = "contract_ruled"
    id: str
    choice: ContractChoice
    text: str = ""


class RulingUndone(TimestampedEvent):
    type: Literal["ruling_undone"] = "ruling_undone"
    id: str
    is_contract: bool = False


class Noted(TimestampedEvent):
    type: Literal["noted"] = "noted"
    text: str


class FindingAdded(TimestampedEvent):
    """The user's own finding. The first line of `text` is its title."""

    type: Literal["finding_added"] = "finding_added"
    path: str
    """Relative to the root."""
    line: int
    text: str
    severity: Severity = "major"
    is_removed_line: bool = False
    """True if `line` is a line number in the content before the change."""
    citation: Citation = Field(default_factory=Citation)
    """Set by the engine before the event is recorded, as is `quote`."""
    quote: str | None = None


class Asked(TimestampedEvent):
    """The user's question on the finding `id`, which each of `sides` must answer."""

    type: Literal["asked"] = "asked"
    id: str
    text: str
    sides: tuple[Side, ...] = SIDES


class Continued(TimestampedEvent):
    """The user granted more rounds, for findings and for contracts at their round limit."""

    type: Literal["continued"] = "continued"


class Concluded(TimestampedEvent):
    """The user declined more rounds. Debated findings and contracts at their round limit become unresolved."""

    type: Literal["concluded"] = "concluded"


class Reopened(TimestampedEvent):
    """Returns an unresolved review to the paused phase, so that the user can decide its open items."""

    type: Literal["reopened"] = "reopened"


class Resumed(TimestampedEvent):
    """The review continues after a stop, a crash or a failed turn."""

    type: Literal["resumed"] = "resumed"
    idle_timeout: float | None = None
    """Replaces `Settings.idle_timeout`, which may have caused the failure."""
    enable_contracts: bool = False
    """Sets `Settings.contracts`, and continues a finished review."""
    agents: dict[Side, AgentSettings] = Field(default_factory=dict)
    """The new agent of each side whose reviewer changes. No other setting can change."""


class PlanDecided(TimestampedEvent):
    type: Literal["plan_decided"] = "plan_decided"
    verdict: Literal["approved", "rejected", "changes"]
    text: str = ""


Decision = (
    Ruled
    | ContractRuled
    | RulingUndone
    | Noted
    | FindingAdded
    | Asked
    | Continued
    | Concluded
    | Reopened
    | Resumed
    | PlanDecided
)
TurnEvent = TurnStarted | ConversationOpened | ConversationLost | ReplyRejected | Replied | TurnFailed
SubsequentEvent = Decision | TurnEvent | EvidenceRecorded | Paused | Finished | Stopped | Notice | FilesChanged | Reused
Event = Annotated[Started | SubsequentEvent, Field(discriminator="type")]

"""The immutable state of a review. `reducer.apply_event` returns a new state for each event."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from codex_review.debate.contracts import Contract
from codex_review.debate.evidence_records import FindingEvidence
from codex_review.debate.findings import Finding
from codex_review.debate.log import LogEntry
from codex_review.debate.phase import ALLOWED_DECISIONS, DecisionType, ReviewPhase
from codex_review.debate.types import ROUND_LAST_SIDE, SIDES, PendingReason, Side, is_serious

if TYPE_CHECKING:
    from codex_review.debate.events import Replied, Started, SubsequentEvent
    from codex_review.debate.evidence import Evidence
    from codex_review.debate.rejected_findings import FindingSummary
    from codex_review.debate.settings import AgentSettings
    from codex_review.debate.turns import Conversation, Failure

Outcome = Literal["consensus", "unresolved", "failed", "stopped"]
MAX_FOLLOW_UP_COUNT = 2
"""The number of consecutive follow-ups without a newly read page after which a shard finishes."""


@dataclass(frozen=True)
class Turn:
    """A turn in progress."""

    prompt_state: ReviewState
    """The state from which the prompt was built. The reply is validated against it."""
    start_time: float
    rejection_count: int = 0
    validation_errors: tuple[str, ...] = ()
    has_read_files: bool = False


@dataclass(frozen=True)
class AgentState:
    """The conversation, current turn and usage totals of one side."""

    conversation: Conversation | None = None
    has_initial_prompt: bool = False
    """True if `conversation` contains the instructions and the events up to `last_received_sequence`."""
    last_received_sequence: int = 0
    turn: Turn | None = None
    was_interrupted: bool = False
    """True if `conversation` may contain a reply that was not recorded."""
    failure: Failure | None = None
    call_count: int = 0
    token_count: int = 0
    cost: float | None = None
    model: str | None = None
    """The model that the CLI reported last."""
    rejected_findings: tuple[FindingSummary, ...] = ()
    """The findings in the replies rejected since the last accepted one. A failed turn does not clear them."""
    unsent_finding_ids: tuple[str, ...] = ()
    """The side's own blind findings that `conversation` has not received under their final IDs."""
    turn_rounds: tuple[int, ...] = ()
    """The round of each accepted reply of the side's current agent, in all of its conversations."""


@dataclass(frozen=True)
class Assignment:
    """One agent of a side, and the turns that it took."""

    settings: AgentSettings
    reported_model: str | None
    turn_rounds: tuple[int, ...]


@dataclass(frozen=True)
class ReviewerChange:
    side: Side
    sequence_number: int
    round: int
    previous: Assignment


@dataclass(frozen=True)
class Shard:
    """One conversation of a side's blind review. A blind review that is not split has one shard."""

    agent_state: AgentState = AgentState()
    """Use `ReviewState.get_agent_state`. The failure and the usage totals are in the side's main AgentState."""
    result: Replied | None = None
    """The accepted replies, merged. It is applied and cleared when all shards of the side have finished."""
    remaining_turn_count: int = 1 + MAX_FOLLOW_UP_COUNT
    """The number of turns left unless one of them reads a page. 0 if the shard has finished."""


@dataclass(frozen=True)
class ReviewState:
    start: Started
    event: Started | SubsequentEvent
    """The latest event. Its number is `sequence_number`."""
    round_limit: int
    sequence_number: int = 1
    findings: dict[str, Finding] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    """Maps the ID of each merged finding to its current ID."""
    all_contracts: dict[str, Contract] = field(default_factory=dict)
    """All contracts, including obsolete ones. `contracts` has only the current ones."""
    plan_steps: tuple[str, ...] = ()
    """The contract IDs of the updated plan: PLAN, then its steps in order."""
    log: tuple[LogEntry, ...] = ()
    agent_states: dict[Side, AgentState] = field(default_factory=lambda: dict.fromkeys(SIDES, AgentState()))
    pending_blind_sides: tuple[Side, ...] = SIDES
    """The sides that have not finished their blind review."""
    is_cross_examination_due: bool = False
    """True from the blind reviews until the next turn starts."""
    pending_cross_examination_sides: tuple[Side, ...] = ()
    """The sides whose reply in the started cross-examination is outstanding."""
    cross_examination_state: ReviewState | None = None
    """The prompt state of both cross-examination turns, including retries."""
    buffered_reply: Replied | None = None
    """The first accepted cross-examination reply. It is applied together with the second."""
    round: int = 1
    last_side: Side = ROUND_LAST_SIDE
    finding_rounds: frozenset[int] = frozenset({1})
    contract_rounds: frozenset[int] = frozenset()
    last_sent_sequence: int = 1
    """Rulings up to this sequence number were sent to an agent and cannot be changed."""
    is_paused: bool = False
    is_concluded: bool = False
    is_finished: bool = False
    is_stopped: bool = False
    plan_verdict: Literal["approved", "rejected"] | None = None
    notices: tuple[str, ...] = ()
    changed_files: tuple[str, ...] = ()
    reused_timestamp: float | None = None
    """When a later run last returned this result."""
    elapsed_seconds: float = 0
    """The time during which at least one turn or test was in progress, up to the latest event."""
    unfinished_sides: dict[Side, PendingReason] = field(default_factory=dict)
    """The sides that still needed a turn when the review finished at a limit."""
    read_pages: dict[Side, frozenset[int]] = field(default_factory=dict)
    """The numbers of the pages whose three markers each side has returned."""
    shards: dict[Side, tuple[Shard, ...]] = field(default_factory=dict)
    """Use `get_shards`: a side has no entry until one of its shards changes."""
    rate_limited_sides: frozenset[Side] = frozenset()
    """The sides whose shards run one at a time."""
    evidence: dict[str, Evidence] = field(default_factory=dict)
    """The evidence of each finding, by its current ID. It is derived from `finding_evidence`."""
    finding_evidence: dict[str, FindingEvidence] = field(default_factory=dict)
    stored_test_results: dict[str, Evidence] = field(default_factory=dict)
    """In a recheck, the results from before the blind reviews, by inherited ID. No reply or decision changes them."""
    sandbox_error: str = ""
    """The cause of the sandbox's failed self-test. If set, the review runs no test."""
    reviewer_changes: tuple[ReviewerChange, ...] = ()
    """`start.settings` has the current agents, but `start.options_key` is that of the original ones."""

    @property
    def is_plan(self) -> bool:
        return self.start.mode == "plan"

    @property
    def phase(self) -> ReviewPhase:
        """`is_concluded` remains set if a concluded review pauses or finishes, so it has the lowest precedence."""
        if self.pending_blind_sides:
            return ReviewPhase.BLIND
        if self.pending_cross_examination_sides:
            return ReviewPhase.CROSS_EXAMINATION
        if self.is_paused:
            return ReviewPhase.PAUSED
        if self.is_finished:
            return ReviewPhase.FINISHED
        return ReviewPhase.CONCLUDED if self.is_concluded else ReviewPhase.DEBATE

    def is_decision_allowed(self, decision_type: DecisionType) -> bool:
        """Return whether a decision of `decision_type` is possible. `apply_decision` also validates its fields."""
        preconditions = {
            "noted": not self.is_concluded,
            "reopened": self.outcome == "unresolved" and self.has_unresolved_items,
            "finding_added": not self.is_plan,
            "plan_decided": self.is_plan,
        }
        return decision_type in ALLOWED_DECISIONS[self.phase] and preconditions.get(decision_type, True)

    @property
    def shard_count(self) -> int:
        return self.start.reading_plan.shard_count if self.start.reading_plan else 1

    def get_shards(self, side: Side) -> tuple[Shard, ...]:
        default = Shard() if side in self.pending_blind_sides else Shard(remaining_turn_count=0)
        return self.shards.get(side) or (default,) * self.shard_count

    def is_main_conversation(self, side: Side, shard: int | None) -> bool:
        """The debate continues the conversation of shard 0. If shard 0 is reopened later, it starts a new one."""
        return shard is None or (shard == 0 and side in self.pending_blind_sides)

    def get_agent_state(self, side: Side, shard: int | None) -> AgentState:
        if self.is_main_conversation(side, shard):
            return self.agent_states[side]
        return self.get_shards(side)[shard or 0].agent_state

    def get_turns(self, side: Side) -> list[Turn]:
        """Return the turns of `side` that are in progress, in all of its conversations."""
        agent_states = [self.agent_states[side], *(shard.agent_state for shard in self.shards.get(side, ()))]
        return [agent_state.turn for agent_state in agent_states if agent_state.turn]

    def resolve_alias(self, item_id: str) -> str:
        return self.aliases.get(item_id, item_id)

    def get_evidence(self, finding_id: str) -> Evidence | None:
        return self.evidence.get(self.resolve_alias(finding_id))

    @cached_property
    def pending_test_ids(self) -> tuple[str, ...]:
        """The findings whose reproduction or edits are due to run, or are running."""
        entries = self.finding_evidence.items()
        return tuple(key for key, entry in entries if any(record.is_pending for record in entry.records))

    def get_finding(self, finding_id: str) -> Finding | None:
        return self.findings.get(self.resolve_alias(finding_id))

    @cached_property
    def findings_by_severity(self) -> list[Finding]:
        """All findings, the most severe first."""
        return sorted(self.findings.values(), key=lambda finding: finding.rank)

    def get_findings_by_status(self, *statuses: str) -> list[Finding]:
        return [finding for finding in self.findings_by_severity if finding.status in statuses]

    @property
    def has_findings_to_recheck(self) -> bool:
        return bool(self.get_findings_by_status("agreed", "unresolved"))

    @cached_property
    def contracts(self) -> dict[str, Contract]:
        """The steps of the plan, or the contracts of the serious findings that are agreed or still debated."""
        if self.is_plan:
            return {step_id: self.all_contracts[step_id] for step_id in self.plan_steps}
        return {
            finding.id: self.all_contracts[finding.id]
            for finding in self.get_findings_by_status("agreed", "open")
            if is_serious(finding.severity) and finding.id in self.all_contracts
        }

    @cached_property
    def debated_findings(self) -> list[Finding]:
        """The open findings that require another turn."""
        return [finding for finding in self.findings_by_severity if finding.requires_debate]

    @property
    def are_findings_settled(self) -> bool:
        """True if no finding requires another turn and no side has asked for one. Contracts may still be pending."""
        if self.phase in (ReviewPhase.BLIND, ReviewPhase.CROSS_EXAMINATION) or self.debated_findings:
            return False
        is_done_by_author = {entry.speaker: entry.is_done for entry in self.log}
        return self.phase is not ReviewPhase.DEBATE or all(is_done_by_author.values())

    @property
    def are_contracts_skipped(self) -> bool:
        """True if contracts are disabled, and an agreed serious finding has no settled contract."""
        settled_ids = {contract.id for contract in self.settled_contracts}
        return not self.start.settings.contracts and any(
            is_serious(finding.severity) and finding.id not in settled_ids
            for finding in self.get_findings_by_status("agreed")
        )

    def is_contract_blocked(self, contract: Contract) -> bool:
        """Return whether the finding of `contract` is not agreed or, in a plan review, any finding is debated."""
        return bool(self.debated_findings) if self.is_plan else self.findings[contract.id].status != "agreed"

    @property
    def contracts_at_round_limit(self) -> list[Contract]:
        return [
            contract
            for contract in self.contracts.values()
            if contract.is_at_round_limit and not self.is_contract_blocked(contract)
        ]

    @property
    def unresolved_contracts(self) -> list[Contract]:
        return [contract for contract in self.contracts.values() if contract.status == "unresolved"]

    @property
    def settled_contracts(self) -> list[Contract]:
        return [
            contract
            for contract in self.contracts.values()
            if contract.is_settled and not self.is_contract_blocked(contract)
        ]

    @property
    def is_stalled(self) -> bool:
        return bool(self.debated_findings) and all(finding.is_stalled for finding in self.debated_findings)

    @property
    def failures(self) -> dict[Side, Failure]:
        return {side: agent_state.failure for side, agent_state in self.agent_states.items() if agent_state.failure}

    @property
    def active_sides(self) -> tuple[Side, ...]:
        return () if self.is_stopped else tuple(side for side in SIDES if self.get_turns(side))

    @property
    def token_count(self) -> int:
        return sum(agent_state.token_count for agent_state in self.agent_states.values())

    @property
    def has_unresolved_items(self) -> bool:
        """True if the finished debate left something that a ruling or more rounds can resolve."""
        return bool(self.get_findings_by_status("unresolved") or self.unresolved_contracts or self.unfinished_sides)

    @property
    def has_unread_pages(self) -> bool:
        pages = self.start.reading_plan.pages if self.start.reading_plan else ()
        return any(page.number not in self.read_pages.get(side, ()) for side in SIDES for page in pages)

    @cached_property
    def outcome(self) -> Outcome:
        """An unfinished review is "failed" or "stopped", regardless of its findings."""
        if not self.is_finished:
            return "failed" if self.failures else "stopped"
        return "unresolved" if self.has_unresolved_items or self.has_unread_pages else "consensus"

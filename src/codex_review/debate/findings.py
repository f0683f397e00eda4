"""A finding, the positions on it and the user's ruling. `finding_rules` has the transitions.

In every record, `sequence_number` is the number of the event that created it.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from codex_review.debate.types import (
    SEVERITIES,
    SIDES,
    USER,
    Author,
    Severity,
    Side,
    get_id_sort_key,
    get_max_severity,
    is_serious,
)

if TYPE_CHECKING:
    from codex_review.debate.scope import Citation

Stance = Literal["valid", "invalid", "unsure"]
FindingStatus = Literal["open", "agreed", "withdrawn", "contested", "dismissed", "fixed", "unresolved"]
Agreement = Literal["both found", "confirmed", "conceded", "not debated", "ruled"]

_STALLED_POSITION_COUNT = 2 * len(SIDES)  # two rounds
_RECHECK_STANCE_LABELS: dict[Stance, str] = {"valid": "still there", "invalid": "fixed", "unsure": "unsure"}


@dataclass(frozen=True)
class FindingRecord:
    """A finding as one side or the user reported it."""

    id: str
    side: Author
    title: str
    severity: Severity
    why: str
    quote: str | None
    citation: Citation
    sequence_number: int
    round: int
    is_blind: bool

    def __post_init__(self) -> None:
        get_id_sort_key(self.id)  # raises ValueError for a malformed ID from a corrupt journal


@dataclass(frozen=True)
class PositionRecord:
    side: Side
    stance: Stance
    severity: Severity | None
    reason: str
    sequence_number: int
    round: int
    citation: Citation | None = None
    quote: str | None = None
    is_initial: bool = False
    """True for the position that reporting the finding implies. Its `reason` is the record's `why`."""
    duplicate_of: str | None = None
    """The ID of the finding of which `side` called this one a duplicate. The two may not have been merged."""

    @property
    def is_valid_and_serious(self) -> bool:
        return self.stance == "valid" and is_serious(self.severity)


@dataclass(frozen=True)
class Ruling:
    severity: Severity | None
    """The severity at which the finding is upheld, or None if the ruling closes it."""
    reason: str
    sequence_number: int
    """0 if the user made the ruling in an earlier review."""
    is_fixed: bool = False
    duplicate_of: str | None = None
    """The ID of the dismissed finding, if the other agent closed this one as its duplicate."""

    @property
    def status(self) -> FindingStatus:
        if self.severity:
            return "agreed"
        return "fixed" if self.is_fixed else "dismissed"

    @property
    def verdict(self) -> str:
        if self.severity:
            return f"upheld as {self.severity}"
        if self.duplicate_of:
            return f"dismissed as a duplicate of {self.duplicate_of}"
        return "closed as fixed" if self.is_fixed else "dismissed"


@dataclass(frozen=True)
class ThreadMessage:
    """The user's question on a finding, or a side's answer."""

    author: Author
    text: str
    sequence_number: int
    round: int
    recipients: tuple[Side, ...] = ()
    """The sides that must answer a question. Empty for an answer."""
    prompt_sequence_number: int = 0
    """An answer covers the questions up to this sequence number. A later one was not in its prompt."""


@dataclass(frozen=True)
class Finding:
    """`ruling` and `is_deferred` override the result of the debate without changing it, so both can be undone."""

    records: tuple[FindingRecord, ...]
    """One record for each merged finding. The first supplies the ID and the title."""
    raised_by: tuple[Author, ...]
    position_history: tuple[PositionRecord, ...] = ()
    positions: dict[Side, PositionRecord] = field(default_factory=dict)
    """The current position of each side that has one."""
    debate_status: FindingStatus = "open"
    turn_sides: tuple[Side, ...] = ()
    """The sides that must respond, unless `ruling` or `is_deferred` closes the finding."""
    was_disputed: bool = False
    repeated_position_count: int = 0
    """The number of consecutive positions that changed nothing and cited no new location."""
    is_inherited: bool = False
    """True if a recheck copied the finding from the previous review."""
    is_deferred: bool = False
    """True if the finding was open when no rounds remained."""
    ruling: Ruling | None = None
    unanswered_sides: tuple[Side, ...] = ()
    """The sides with no position since the user added the finding or a passing test reopened it. It stays open."""
    has_failing_stored_test: bool = False
    """True in a recheck if the stored test fails as before. Only a ruling can then close the finding."""
    thread: tuple[ThreadMessage, ...] = ()
    """The user's questions and the answers, in chronological order."""

    @property
    def id(self) -> str:
        return self.records[0].id

    @property
    def title(self) -> str:
        return self.records[0].title

    @property
    def why(self) -> str:
        return self.records[0].why

    @property
    def cited_record(self) -> FindingRecord:
        """The first record with a verified citation, or else the first record."""
        return next((record for record in self.records if record.citation.state == "verified"), self.records[0])

    @property
    def citation(self) -> Citation:
        return self.cited_record.citation

    @cached_property
    def status(self) -> FindingStatus:
        if self.ruling:
            return self.ruling.status
        return "unresolved" if self.is_deferred else self.debate_status

    @cached_property
    def severity(self) -> Severity:
        if self.ruling and self.ruling.severity:
            return self.ruling.severity
        severities = [position.severity for position in self.positions.values() if position.severity]
        return get_max_severity(*severities) if severities else self.records[0].severity

    @cached_property
    def rank(self) -> tuple[int, str, int]:
        """A sort key: by descending severity, then by ID."""
        return SEVERITIES.index(self.severity), *get_id_sort_key(self.id)

    @cached_property
    def agreement(self) -> Agreement | None:
        if self.status != "agreed":
            return None
        if self.ruling:
            return "ruled"
        if not self.has_all_positions:
            return "not debated"
        if self.was_disputed:
            return "conceded"
        blind_sides = {record.side for record in self.records if record.is_blind}
        return "both found" if len(blind_sides) == len(SIDES) else "confirmed"

    @property
    def has_all_positions(self) -> bool:
        return len(self.positions) == len(SIDES)

    @property
    def pending_sides(self) -> tuple[Side, ...]:
        return self.turn_sides if self.status == "open" else ()

    @property
    def requires_debate(self) -> bool:
        """True for an open finding, unless it is non-serious and an agent reported it after the blind reviews."""
        is_always_debated = self.is_inherited or self.records[0].is_blind or USER in self.raised_by
        return self.status == "open" and (is_serious(self.severity) or is_always_debated)

    @property
    def unanswered_recipients(self) -> tuple[Side, ...]:
        """The sides that have not answered one of the user's questions."""
        return tuple(side for side in SIDES if self.get_pending_questions(side))

    @property
    def is_disputed(self) -> bool:
        return self.status == "open" and self.has_all_positions and not self.unanswered_sides

    @property
    def is_fix_refuted(self) -> bool:
        """True if both sides hold the finding fixed, although its stored test fails as before."""
        stances = [position.stance for position in self.positions.values()]
        return self.has_failing_stored_test and stances == ["invalid", "invalid"]

    @property
    def is_stalled(self) -> bool:
        return self.is_disputed and self.repeated_position_count >= _STALLED_POSITION_COUNT

    @property
    def has_rejected_merge(self) -> bool:
        """True if a current position calls this finding a duplicate of one with which it was not merged."""
        return any(
            position.duplicate_of and not self.has_record(position.duplicate_of) for position in self.positions.values()
        )

    def get_pending_questions(self, side: Side) -> list[ThreadMessage]:
        answered_number = max((item.prompt_sequence_number for item in self.thread if item.author == side), default=0)
        return [item for item in self.thread if side in item.recipients and item.sequence_number > answered_number]

    def has_record(self, finding_id: str) -> bool:
        return any(record.id == finding_id for record in self.records)

    def get_position(self, side: Side) -> PositionRecord | None:
        return self.positions.get(side)

    def has_serious_position(self, side: Side) -> bool:
        position = self.get_position(side)
        return position is not None and position.is_valid_and_serious

    def describe_stance(self, position: PositionRecord) -> str:
        """Return the label of `position.stance`. For an inherited finding, it states whether the defect remains."""
        return _RECHECK_STANCE_LABELS[position.stance] if self.is_inherited else position.stance

"""The parts of a review that need the user's attention, but that its outcome does not show."""

from dataclasses import astuple, dataclass

from codex_review.debate.findings import Finding
from codex_review.debate.log import LogEntry
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SIDES, USER, Author, Severity, Side, get_max_severity, get_other_side, is_serious


@dataclass(frozen=True)
class DowngradedFinding:
    finding: Finding
    previous_severity: Severity
    """The highest severity that any author gave `finding`."""
    reasons: dict[Author, str]
    """The reason of each author who rejected or lowered `finding`. A reason may be empty."""


@dataclass(frozen=True)
class UnansweredQuestion:
    side: Side
    """The side that asked."""
    text: str
    round: int


@dataclass(frozen=True)
class RemainingWork:
    """Falsy if nothing is left to do."""

    fix_count: int
    """The number of agreed serious findings. 0 in a plan review, where the updated plan covers them."""
    undecided_count: int
    """The number of open or unresolved findings, and of unresolved contracts."""
    unanswered_question_count: int
    """The number of the agents' and the user's questions that have no answer."""
    is_incomplete: bool
    """True unless the review has finished with a consensus."""
    is_plan_rejected: bool

    def __bool__(self) -> bool:
        return any(astuple(self))


def get_downgraded_findings(state: ReviewState) -> list[DowngradedFinding]:
    """Return the findings that were serious and are now withdrawn or non-serious, and the user's rejected findings."""
    downgraded_findings = []
    for finding in state.get_findings_by_status("agreed", "withdrawn", "contested", "unresolved"):
        severities = [record.severity for record in finding.records]
        severities += [position.severity for position in finding.position_history if position.severity]
        previous_severity = get_max_severity(*severities)
        is_rejected = finding.status in ("withdrawn", "contested")
        is_downgraded = is_serious(previous_severity) and (is_rejected or not is_serious(finding.severity))
        if is_downgraded or (is_rejected and USER in finding.raised_by):
            downgraded_findings.append(DowngradedFinding(finding, previous_severity, _get_downgrade_reasons(finding)))
    return downgraded_findings


def get_unanswered_questions(state: ReviewState) -> list[UnansweredQuestion]:
    """Return the agents' questions that the other side has not received, or has skipped with no user note since."""
    return [
        UnansweredQuestion(side, question, entry.round)
        for entry in state.log
        for side in SIDES
        if entry.speaker == side
        for question_id, question in entry.questions_by_id.items()
        if entry.sequence_number > state.agent_states[get_other_side(side)].last_received_sequence
        or (_is_skipped(state, side, question_id) and not _has_later_note(state, entry))
    ]


def get_remaining_work(state: ReviewState) -> RemainingWork:
    serious_count = sum(is_serious(finding.severity) for finding in state.get_findings_by_status("agreed"))
    user_question_count = sum(bool(finding.unanswered_recipients) for finding in state.findings.values())
    return RemainingWork(
        fix_count=0 if state.is_plan else serious_count,
        undecided_count=len(state.get_findings_by_status("open", "unresolved")) + len(state.unresolved_contracts),
        unanswered_question_count=len(get_unanswered_questions(state)) + user_question_count,
        is_incomplete=state.outcome != "consensus",
        is_plan_rejected=state.plan_verdict == "rejected",
    )


def _get_downgrade_reasons(finding: Finding) -> dict[Author, str]:
    if finding.ruling:
        return {USER: finding.ruling.reason}
    positions = [position for side in SIDES if (position := finding.get_position(side)) and not position.is_initial]
    return {position.side: position.reason for position in positions}


def _is_skipped(state: ReviewState, side: Side, question_id: str) -> bool:
    return any(entry.speaker != side and question_id in entry.skipped_question_ids for entry in state.log)


def _has_later_note(state: ReviewState, entry: LogEntry) -> bool:
    later_entries = (other for other in state.log if other.sequence_number > entry.sequence_number)
    return any(other.speaker == USER and other.message and not other.is_finding_or_question for other in later_entries)

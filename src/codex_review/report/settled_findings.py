"""The announcement of the settled findings, which precedes the contracts, for the app and the headless progress."""

from codex_review.debate.coverage import is_coverage_complete
from codex_review.debate.scheduler import get_cross_examination_sides, get_pending_reasons, get_requested_contract_ids
from codex_review.debate.shards import get_reading_sides
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SIDES
from codex_review.debate.verdict import format_status_counts


def has_final_findings(state: ReviewState) -> bool:
    """Return whether the findings are settled, and no side is due for a turn that is expected to add any."""
    if not state.are_findings_settled or get_reading_sides(state) or get_cross_examination_sides(state):
        return False
    return state.is_concluded or not {"not_done", "rejected_findings"} & set(get_pending_reasons(state).values())


def format_settled_findings(state: ReviewState) -> str:
    """Return the status counts and the next step. The result contains no untrusted text."""
    counts = format_status_counts(state) if state.findings else "no findings"
    coverage_clause = "" if is_coverage_complete(state) else ", but code is unread"
    next_step = " The updated plan follows." if state.is_plan else " Contracts follow."
    has_pending_contracts = any(get_requested_contract_ids(state, side) for side in SIDES)
    return f"{counts}{coverage_clause}.{next_step if has_pending_contracts else ''}"

"""How a finding relates to the earlier reviews: new, fixed, still open or inherited."""

from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from codex_review.debate.findings import Finding
    from codex_review.debate.state import ReviewState

Continuity = Literal["new", "fixed", "still_open", "inherited"]
CONTINUITY_LABELS: dict[Continuity, str] = {
    "new": "new",
    "fixed": "fixed",
    "still_open": "still open",
    "inherited": "inherited",
}


def is_continued_review(state: ReviewState) -> bool:
    return state.start.previous_review_id is not None


def get_continuity(state: ReviewState, finding: Finding) -> Continuity | None:
    """Return None for a finding that was first reported in a review with no previous review.

    "inherited" is a finding from an earlier review that is dismissed, or that the agents are still checking.
    """
    if not finding.is_inherited:
        return "new" if is_continued_review(state) else None
    if finding.status == "fixed":
        return "fixed"
    return "still_open" if finding.status in ("agreed", "unresolved") else "inherited"

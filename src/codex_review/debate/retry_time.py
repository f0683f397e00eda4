"""The time at which a failed review can be retried."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from codex_review.debate.state import ReviewState


def get_reset_timestamp(state: ReviewState) -> float | None:
    """Return the latest reset time of the failed sides, or None if no failure has one."""
    timestamps = (failure.reset_timestamp for failure in state.failures.values())
    return max((timestamp for timestamp in timestamps if timestamp is not None), default=None)

"""Describes the coverage of a review, for the reports, the app and the headless progress."""

from typing import Any

from codex_review.debate.coverage import (
    get_file_readers,
    get_inherited_files,
    get_pages,
    get_unread_pages,
    has_only_optional_files,
    is_coverage_complete,
)
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, SIDES, Side
from codex_review.text import format_count

NOTHING_TO_READ_MESSAGE = "Nothing needed reading"


def encode_coverage(state: ReviewState) -> dict[str, Any] | None:
    """Return the `coverage` object of the JSON and SARIF reports, or None if the review has no reading plan."""
    if (plan := state.start.reading_plan) is None:
        return None
    return {
        "complete": is_coverage_complete(state),
        "files": get_file_readers(state),
        "inherited": plan.inherited_files,
        "not_required": plan.optional_files,
    }


def get_current_readers(state: ReviewState) -> dict[str, list[Side]]:
    """Return `get_file_readers` without the files whose coverage is inherited."""
    inherited_files = set(get_inherited_files(state))
    return {path: readers for path, readers in get_file_readers(state).items() if path not in inherited_files}


def is_follow_up(state: ReviewState, side: Side, shard: int | None) -> bool:
    """Return whether `shard` is unfinished although it has replied, so that its turn is for its unread pages."""
    shard_state = state.get_shards(side)[shard or 0]
    has_replied = shard_state.result is not None or side not in state.pending_blind_sides
    return has_replied and shard_state.remaining_turn_count > 0


def format_page_fraction(state: ReviewState, side: Side) -> str:
    """Return the number of pages that `side` has read and the total, such as "3/4"."""
    page_count = len(get_pages(state))
    return f"{page_count - len(get_unread_pages(state, side))}/{page_count}"


def describe_coverage(state: ReviewState) -> str:
    """Return a description without untrusted text, or "" if the review has no file to report coverage for."""
    if not (inherited_files := get_inherited_files(state)):
        return _describe_own_coverage(state)
    sentence = f"Coverage of {format_count(len(inherited_files), 'unchanged file')} is inherited from earlier reviews."
    return f"{_describe_own_coverage(state)} {sentence}" if get_pages(state) else sentence


def _describe_own_coverage(state: ReviewState) -> str:
    file_readers = get_current_readers(state)
    if not is_coverage_complete(state):
        counts = ", ".join(f"{DISPLAY_NAMES[side]} {format_page_fraction(state, side)}" for side in SIDES)
        shared_count = sum(len(readers) == len(SIDES) for readers in file_readers.values())
        file_count = format_count(len(file_readers), "required file")
        return f"Incomplete: both agents read {shared_count:,} of {file_count} (pages: {counts})."
    if has_only_optional_files(state):
        return f"{NOTHING_TO_READ_MESSAGE}: no file in scope is required."
    if not file_readers:
        return ""
    counts = f"{format_count(len(file_readers), 'file')}, {format_count(len(get_pages(state)), 'page')}"
    return f"Both agents read every required file ({counts})."


def list_optional_files(state: ReviewState) -> list[str]:
    """Return each file that requires no reading, with the reason, such as "uv.lock (lock file)"."""
    plan = state.start.reading_plan
    return [f"{path} ({reason})" for path, reason in plan.optional_files.items()] if plan else []

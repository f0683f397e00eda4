"""Which pages and files each side has proved that it received."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from codex_review.debate.types import SIDES, Side

if TYPE_CHECKING:
    from codex_review.debate.reading_plan import Page
    from codex_review.debate.state import ReviewState


ShardStatus = Literal["pending", "running", "finished", "failed"]


@dataclass(frozen=True)
class ShardProgress:
    index: int
    status: ShardStatus
    read_page_count: int
    page_count: int


def get_pages(state: ReviewState, shard: int | None = None) -> list[Page]:
    """Return the required pages of `shard`, or of all shards if it is None."""
    pages = state.start.reading_plan.pages if state.start.reading_plan else ()
    return [page for page in pages if shard in (None, page.shard)]


def get_unread_pages(state: ReviewState, side: Side, shard: int | None = None) -> list[Page]:
    return [page for page in get_pages(state, shard) if page.number not in state.read_pages.get(side, ())]


def get_unread_files(state: ReviewState, side: Side) -> list[str]:
    """Return the files with at least one page that `side` has not read, in page order."""
    return list(dict.fromkeys(path for page in get_unread_pages(state, side) for path in page.files))


def get_file_readers(state: ReviewState) -> dict[str, list[Side]]:
    """Return, for each required file, the sides that have read all of its pages."""
    pages = get_pages(state)
    unread_files = {side: set(get_unread_files(state, side)) for side in SIDES}
    paths = (*(path for page in pages for path in page.files), *get_inherited_files(state))
    return {path: [side for side in SIDES if path not in unread_files[side]] for path in paths}


def get_inherited_files(state: ReviewState) -> tuple[str, ...]:
    return state.start.reading_plan.inherited_files if state.start.reading_plan else ()


def is_coverage_complete(state: ReviewState) -> bool:
    return not state.has_unread_pages


def has_only_optional_files(state: ReviewState) -> bool:
    """Return whether no file in scope requires reading, as in a change of only lock files."""
    plan = state.start.reading_plan
    return plan is not None and bool(plan.optional_files) and not (plan.pages or plan.inherited_files)


def get_shard_progress(state: ReviewState, side: Side) -> list[ShardProgress]:
    """Return one item for each shard of `side`, or none if the blind review is not split."""
    progress = []
    for index in range(state.shard_count if state.shard_count > 1 else 0):
        page_count = len(get_pages(state, index))
        read_page_count = page_count - len(get_unread_pages(state, side, index))
        progress.append(ShardProgress(index, _get_shard_status(state, side, index), read_page_count, page_count))
    return progress


def _get_shard_status(state: ReviewState, side: Side, index: int) -> ShardStatus:
    agent_state = state.get_agent_state(side, index)
    if not state.get_shards(side)[index].remaining_turn_count:
        return "finished"
    if agent_state.turn:
        return "pending" if state.is_stopped else "running"
    return "failed" if agent_state.was_interrupted and side in state.failures else "pending"

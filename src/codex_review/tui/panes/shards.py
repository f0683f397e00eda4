"""The progress of one side's shards, for the activity pane."""

from textual.content import Content

from codex_review.debate.coverage import ShardProgress, get_shard_progress
from codex_review.debate.state import ReviewState
from codex_review.debate.types import Side
from codex_review.report.coverage import is_follow_up
from codex_review.tui.labels import StyledText
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.hints import wrap_items

_INDENT_WIDTH = 2


def format_shard_symbols(view: ViewModel, state: ReviewState, side: Side) -> Content:
    """Return one symbol for each shard, or empty content if the blind review is not split."""
    symbols = [_get_symbol(view, state, side, shard) for shard in get_shard_progress(state, side)]
    return Content.assemble(("shards ", "$muted"), *symbols) if symbols else Content()


def render_shard_rows(
    view: ViewModel, state: ReviewState, side: Side, width: int, max_line_count: int
) -> list[Content]:
    """Return each shard's symbol, number and pages. If they exceed `max_line_count`, return only the symbols."""
    if not (shards := get_shard_progress(state, side)):
        return []
    number_width = len(str(len(shards)))
    bar_width = max(shard.page_count for shard in shards)
    cells = []
    for shard in shards:
        symbol, style = _get_symbol(view, state, side, shard)
        cell = Content.assemble(
            (f"{symbol} {shard.index + 1:>{number_width}} ", style),
            ("■" * shard.read_page_count, f"${side}"),
            (("□" * (shard.page_count - shard.read_page_count)).ljust(bar_width - shard.read_page_count), "$muted"),
        )
        cells.append(cell)
    rows = wrap_items(cells, width - _INDENT_WIDTH)
    if len(rows) > max_line_count:
        rows = [format_shard_symbols(view, state, side)]
    return [row.pad_left(_INDENT_WIDTH) for row in rows]


def _get_symbol(view: ViewModel, state: ReviewState, side: Side, shard: ShardProgress) -> StyledText:
    if shard.status == "failed":
        return "✗", "bold $error"
    if shard.status == "finished":
        return ("✓", "$muted") if shard.read_page_count == shard.page_count else ("!", "bold $warning")
    if shard.status == "pending" or view.is_halted:
        return "○", "$muted"
    return ("↺", "$warning") if is_follow_up(state, side, shard.index) else ("●", f"${side}")

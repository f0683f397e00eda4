"""The playback controls of a demo or a replay: status, speed and a clickable seek bar."""

from collections.abc import Iterator

from textual.content import Content

from codex_review.debate.phase import ReviewPhase
from codex_review.debate.types import USER
from codex_review.tui.playback import PlaybackCursor
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.line_view import add_click_action


def render_timeline(cursor: PlaybackCursor, view: ViewModel, width: int) -> list[Content]:
    controls = Content.assemble(
        add_click_action(Content.styled(" ‹ ", "$muted"), "step(-1)"),
        add_click_action(Content.styled(_format_playback_status(cursor, view), "bold $primary"), "pause"),
        add_click_action(Content.styled(" › ", "$muted"), "step(1)"),
        add_click_action(Content.styled(" − ", "$muted"), "speed(-1)"),
        f"{cursor.clock.speed:g}×",
        add_click_action(Content.styled(" + ", "$muted"), "speed(1)"),
    )
    position_count = len(cursor.visible_indexes)
    counter = Content.styled(f" {min(cursor.position + 1, position_count)}/{position_count} ", "$muted")
    bar_width = width - controls.cell_length - counter.cell_length
    if bar_width < 2 or not position_count:
        return [controls]
    return [Content.assemble(controls, *_render_seek_bar(cursor, bar_width), counter)]


def _format_playback_status(cursor: PlaybackCursor, view: ViewModel) -> str:
    """Return a label of constant width, so that the controls do not move."""
    if view.is_latest and view.state:
        if view.state.phase is ReviewPhase.FINISHED or view.is_halted:
            return "■ the end"
        if view.state.phase is ReviewPhase.PAUSED:
            return "‖ waiting"
    return "‖ paused " if cursor.clock.is_paused else "▸ playing"


def _render_seek_bar(cursor: PlaybackCursor, width: int) -> Iterator[Content]:
    """Yield `width` cells. A cell before the cursor has the color of its event's side, unless both are active."""
    last_position = len(cursor.visible_indexes) - 1
    scale = max(last_position, 1)
    cursor_column = round(cursor.position * (width - 1) / scale)
    for column in range(width):
        position = min(round(column * scale / (width - 1)), last_position)
        if column < cursor_column:
            state = cursor.state_history[cursor.visible_indexes[position]]
            is_concurrent = len(state.active_sides) > 1
            cell = Content.styled("━", "$primary" if is_concurrent else f"${getattr(state.event, 'side', USER)}")
        elif column == cursor_column:
            cell = Content.styled("●", "bold")
        else:
            cell = Content.styled("─", "$faint")
        yield add_click_action(cell, f"seek({position})")

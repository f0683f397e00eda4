"""Draws the rows of one file, with a line cursor."""

import re
from collections.abc import Callable

from textual import events
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip

from codex_review.text import format_count
from codex_review.tui import labels
from codex_review.tui.documents.blocks import render_wrapped_line
from codex_review.tui.documents.code import DIFF_STYLES
from codex_review.tui.files.highlighting import Highlighter, find_changed_range
from codex_review.tui.files.rows import Row, pair_lines, split_line
from codex_review.tui.widgets.rendering import render_strip, truncate_to_width
from codex_review.tui.widgets.scrollable import Scrollable
from codex_review.workspace.stored_change import FileContent

_SCROLL_MARGIN = 3
_MIN_TWO_NUMBER_WIDTH = 90
_MIN_CODE_WIDTH = 10
_EMPHASIS_STYLES = {"+": "bold $foreground on $added-word", "-": "bold $foreground on $removed-word"}


class DiffView(Scrollable):
    def __init__(
        self, on_cursor_moved: Callable[[], None], on_edge: Callable[[int], None], on_resized: Callable[[], None]
    ) -> None:
        """`on_edge` gets the direction of a move beyond the first or the last row."""
        super().__init__(id="diff", classes="pane")
        self._on_cursor_moved, self._on_edge, self._on_resized = on_cursor_moved, on_edge, on_resized
        self.rows: list[Row] = []
        self.cursor_index = 0
        self.is_old_side = False
        """Whether the cursor is in the left column of the split layout."""
        self.search_pattern: re.Pattern[str] | None = None
        self._strips: dict[tuple[int, int, bool], Strip] = {}
        self.set_content(FileContent(), Highlighter("", ()))

    def set_content(self, content: FileContent, highlighter: Highlighter) -> None:
        self.content, self.column_offset = content, 0
        self._highlighter, self._pairs = highlighter, pair_lines(content.lines)
        last_line = content.lines[-1] if content.lines else None
        self._number_width = max(len(str(max(last_line[2:4]))) if last_line else 0, 3)

    def set_rows(self, rows: list[Row], cursor_index: int, viewport_offset: int) -> None:
        self.rows, self.cursor_index = rows, max(min(cursor_index, len(rows) - 1), 0)
        self.line_count = len(rows)
        self.scroll_to_line(self.cursor_index - viewport_offset)
        self.repaint_rows()

    def scroll_to_line(self, top_line: int) -> None:
        if self.size.height:  # before the first layout, the resize handler scrolls to the cursor
            super().scroll_to_line(top_line)

    def repaint_rows(self) -> None:
        self._strips.clear()
        self.refresh()

    @property
    def cursor_row(self) -> Row:
        return self.rows[self.cursor_index] if self.rows else Row()

    def get_line_index(self) -> int | None:
        """Return the index of the line at the cursor, or of the line to which the finding at the cursor is attached."""
        position = self.cursor_index
        while position > 0 and self.rows[position].finding:
            position -= 1
        return self._get_active_index(self.rows[position]) if self.rows else None

    def get_code_width(self, is_split: bool) -> int:
        """Return the number of cells for code in one column, without the gutter and the scroll bar."""
        width = self.size.width - 1
        number_count = 1 if is_split or width < _MIN_TWO_NUMBER_WIDTH else 2
        cell_width = (width - 1) // 2 if is_split else width
        return max(cell_width - 3 - number_count * (self._number_width + 1), _MIN_CODE_WIDTH)

    def move_cursor(self, index: int, is_jump: bool = False) -> None:
        previous_index, self.cursor_index = self.cursor_index, max(min(index, len(self.rows) - 1), 0)
        height = self.size.height
        margin = min(_SCROLL_MARGIN, height // 3)
        top_line = max(min(self.top_line, self.cursor_index - margin), self.cursor_index + margin + 1 - height)
        self.scroll_to_line(self.cursor_index - height // 3 if is_jump else top_line)
        self.refresh(*(Region(0, i - self.top_line, self.size.width, 1) for i in (previous_index, self.cursor_index)))
        self._on_cursor_moved()

    def action_move(self, direction: int) -> None:
        if 0 <= self.cursor_index + direction < len(self.rows):
            self.move_cursor(self.cursor_index + direction)
        else:
            self._on_edge(direction)

    def action_page(self, direction: int) -> None:
        offset = direction * max(self.size.height - 1, 1)
        self.scroll_to_line(self.top_line + offset)
        self.move_cursor(self.cursor_index + offset)

    def action_edge(self, direction: int) -> None:
        self.move_cursor(0 if direction < 0 else len(self.rows))

    def on_resize(self) -> None:
        self._on_resized()

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is not None and not self.is_on_scrollbar(event):
            self.is_old_side = offset.x < self.size.width // 2
            self.repaint_rows()
            self.move_cursor(self.top_line + offset.y)
            if self.cursor_row.gap or event.chain == 2:
                self.screen.call_later(self.screen.run_action, "toggle_row")

    def render_viewport_line(self, y: int, width: int) -> Strip:
        index = self.top_line + y
        if index >= len(self.rows):
            return render_strip(self, Content(), width)
        key = (index, width, index == self.cursor_index)
        if key not in self._strips:
            if len(self._strips) > 1000:
                self._strips.clear()
            self._strips[key] = self._render_row(self.rows[index], width, index == self.cursor_index)
        return self._strips[key]

    def _get_active_index(self, row: Row) -> int | None:
        return next((i for i in (row.indexes if self.is_old_side else row.indexes[::-1]) if i is not None), None)

    def _render_row(self, row: Row, width: int, has_cursor: bool) -> Strip:
        marker = Content.styled("▌" if has_cursor else " ", "$primary")
        if row.text:
            text = render_wrapped_line(row.text, width)
            if not row.finding:
                return render_strip(self, marker + text, width, "on $cursor" if has_cursor else "")
            text = Content.assemble(("┃ ", labels.format_severity(row.finding.severity)[1]), text)
            style = "on $cursor" if has_cursor else "on $panel"
            return render_strip(self, marker, 2) + render_strip(self, text, width - 2, style)
        if row.gap is not None:
            label = format_count(len(row.gap), "unchanged line") if row.gap else "lines not stored"
            hint = "  Enter expands" if has_cursor and row.gap else ""
            text = Content.assemble(marker, (f"{'⋯':>{self._number_width}}  {label}", "$muted"), (hint, "$primary"))
            return render_strip(self, text, width, "on $cursor" if has_cursor else "on $surface")
        if len(row.indexes) == 1:
            return self._render_cell(row, row.indexes[0], width, has_cursor, (True, True))
        old_index, new_index = row.indexes
        is_left = old_index is not None and (self.is_old_side or new_index is None)
        left = self._render_cell(row, old_index, width // 2, has_cursor and is_left, (True, False))
        right = self._render_cell(row, new_index, width - width // 2 - 1, has_cursor and not is_left, (False, True))
        return Strip.join([left, render_strip(self, Content.styled("│", "$edge"), 1), right])

    def _render_cell(
        self, row: Row, index: int | None, width: int, has_cursor: bool, sides: tuple[bool, bool]
    ) -> Strip:
        """`sides` specifies whether the gutter has the old and the new line number."""
        if index is None:
            return render_strip(self, Content(), width)
        line = self.content.lines[index]
        sign_style, line_style = DIFF_STYLES.get(line.sign, ("", ""))
        numbers = [n for n, is_shown in zip((line.old_number, line.new_number), sides, strict=True) if is_shown]
        if len(numbers) > 1 and self.size.width - 1 < _MIN_TWO_NUMBER_WIDTH:
            numbers = [line.new_number or line.old_number]
        code_width = self.get_code_width(len(row.indexes) > 1)
        segments, sign = split_line(line.text, code_width), line.sign
        if row.segment_index:
            numbers, sign = [0] * len(numbers), "↪" if row.segment_index < len(segments) else " "
        gutter = Content.assemble(
            ("▌" if has_cursor else " ", "$primary"),
            ("".join(f"{n or '':>{self._number_width}} " for n in numbers), sign_style or "$faint"),
            (f"{sign} ", sign_style or "$faint"),
        )
        text = self._highlighter.get_line(index)
        if index in self._pairs:
            start, end = find_changed_range(line.text, self.content.lines[self._pairs[index]].text)
            if start < end:
                text = text.stylize(_EMPHASIS_STYLES[line.sign], start, end)
        start = sum(map(len, segments[: row.segment_index]))
        end = sum(map(len, segments[: row.segment_index + 1]))
        if end - start > code_width and len(segments) == 1:  # too long to wrap
            text, start, end = text[self.column_offset : self.column_offset + 2 * width], 0, 2 * width
        for match in self.search_pattern.finditer(text.plain) if self.search_pattern else ():
            text = text.stylize("$background on $warning", *match.span())
        text = text[start:end] if start < end else Content()
        if not line.has_newline and row.segment_index == len(segments) - 1:
            text += Content.styled("  ∅ no final newline", "italic $muted")
        style = "on $cursor" if has_cursor else line_style
        return render_strip(self, truncate_to_width(gutter + text, width), width, style)

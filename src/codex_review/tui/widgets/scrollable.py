"""The base class of widgets that scroll by lines.

Textual's ScrollView triggers a layout of the whole screen when it scrolls or its line count changes, and that layout
dominates the latency of a key press. Scrollable only repaints itself.
"""

from collections.abc import Sequence
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.filter import ANSIToTruecolor, LineFilter
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from codex_review.tui.widgets.rendering import render_strip

_LINES_PER_WHEEL_STEP = 3
_SCROLLBAR_THUMB = Content.styled("▐", "$faint")


class Scrollable(Widget, can_focus=True):
    """Subclasses implement `render_viewport_line` and the actions in BINDINGS. The last column is the scrollbar."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j,down", "move(1)"),
        Binding("k,up", "move(-1)"),
        Binding("pagedown,ctrl+d", "page(1)"),
        Binding("pageup,ctrl+u", "page(-1)"),
        Binding("g,home", "edge(-1)"),
        Binding("G,end", "edge(1)"),
    ]

    top_line = 0
    """The index of the first visible line."""
    line_count = 0
    _is_dragging_scrollbar = False

    def render_viewport_line(self, y: int, width: int) -> Strip:
        """Render the line at offset `y` from the top of the viewport, without the scrollbar."""
        raise NotImplementedError

    @property
    def max_top_line(self) -> int:
        return max(self.line_count - self.size.height, 0)

    def scroll_to_line(self, top_line: int) -> None:
        top_line = max(0, min(top_line, self.max_top_line))
        if top_line != self.top_line:
            self.top_line = top_line
            self.refresh()

    def set_line_count(self, line_count: int) -> None:
        """Repaint after a content change, except for the lines that are blank both before and after it."""
        needs_layout = line_count != self.line_count and self.styles.is_auto_height
        dirty_line_count = max(self.line_count, line_count)
        self.line_count = line_count
        self.scroll_to_line(self.top_line)
        if needs_layout or not line_count or dirty_line_count >= self.size.height:
            self.refresh(layout=needs_layout)
        else:
            self.refresh(Region(0, 0, self.size.width, dirty_line_count))

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return self.line_count

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Omit ANSIToTruecolor, which takes 10% of the frame time. No line contains ANSI colors."""
        line_filters = super().get_line_filters()
        return [line_filter for line_filter in line_filters if not isinstance(line_filter, ANSIToTruecolor)]

    def render_line(self, y: int) -> Strip:
        width, height = self.size
        scrollbar_cell = _SCROLLBAR_THUMB if self._is_thumb_line(y, height) else Content()
        return self.render_viewport_line(y, max(width - 1, 1)) + render_strip(self, scrollbar_cell, 1)

    def on_mouse_scroll_down(self) -> None:
        self.scroll_to_line(self.top_line + _LINES_PER_WHEEL_STEP)

    def on_mouse_scroll_up(self) -> None:
        self.scroll_to_line(self.top_line - _LINES_PER_WHEEL_STEP)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if self.is_on_scrollbar(event):
            self._is_dragging_scrollbar = True
            self.capture_mouse()
            self.on_mouse_move(event)

    def on_mouse_move(self, event: events.MouseEvent) -> None:
        if self._is_dragging_scrollbar:
            y = event.get_content_offset_capture(self).y
            self.scroll_to_line(y * self.max_top_line // max(self.size.height - 1, 1))

    def on_mouse_up(self) -> None:
        self._is_dragging_scrollbar = False
        self.release_mouse()

    def is_on_scrollbar(self, event: events.MouseEvent) -> bool:
        offset = event.get_content_offset(self)
        return self.max_top_line > 0 and offset is not None and offset.x == self.size.width - 1

    def _is_thumb_line(self, y: int, height: int) -> bool:
        if self.line_count <= height:
            return False
        thumb_height = max(height * height // self.line_count, 1)
        thumb_top = round(self.top_line * (height - thumb_height) / (self.line_count - height))
        return thumb_top <= y < thumb_top + thumb_height

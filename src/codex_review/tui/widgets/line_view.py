"""A non-scrolling widget whose lines are a function of its width."""

from collections.abc import Callable, Sequence

from textual import events
from textual.content import Content
from textual.geometry import Size
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from codex_review.tui.widgets.rendering import render_strip, truncate_to_width

type LineRenderer = Callable[[int], Sequence[Content]]
"""Returns the lines for a width in cells."""


def add_click_action(text: Content, action: str) -> Content:
    """Return `text` with metadata that makes a LineView run `action` on its screen when `text` is clicked."""
    return text.stylize(Style.from_meta({"action": action}))


class LineView(Widget):
    """Repaints only if a line changes, and requests a layout only if the line count changes."""

    def __init__(self, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._line_renderer: LineRenderer = lambda width: ()
        self.lines: Sequence[Content] = ()

    def set_renderer(self, renderer: LineRenderer) -> None:
        self._line_renderer = renderer
        previous_lines, self.lines = self.lines, renderer(self.size.width or self.app.size.width)
        if len(previous_lines) != len(self.lines):
            self.refresh(layout=True)
        elif not all(old.is_same(new) for old, new in zip(previous_lines, self.lines, strict=True)):
            self.refresh()

    def on_resize(self) -> None:
        self.set_renderer(self._line_renderer)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self._line_renderer(width))

    def render_line(self, y: int) -> Strip:
        line = self.lines[y] if y < len(self.lines) else Content()
        return render_strip(self, truncate_to_width(line, self.size.width), self.size.width)

    async def on_click(self, event: events.Click) -> None:
        if action := event.style.meta.get("action"):
            self.screen.call_later(self.screen.run_action, action)

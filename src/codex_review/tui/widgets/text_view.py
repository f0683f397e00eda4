"""A scrollable view of a document of any length."""

__lazy_modules__ = ["codex_review.tui.documents.blocks"]

from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from textual import events
from textual.content import Content
from textual.message import Message
from textual.strip import Strip

from codex_review.tui.documents.blocks import REFERENCE_META_KEY, Block, WrappedLine, render_wrapped_line, wrap_blocks
from codex_review.tui.widgets.rendering import render_strip
from codex_review.tui.widgets.scrollable import Scrollable

type Document = Callable[[], Iterable[Block]]
"""Returns the blocks to display. It is called again after each resize."""

_BATCH_LINE_COUNT = 1000
_BATCH_INTERVAL_SECONDS = 0.005


class TextView(Scrollable):
    """Wraps the document in batches, so that key events are handled while a large document loads."""

    class ReferenceClicked(Message):
        """The user has clicked a `path:line` reference."""

        def __init__(self, path: str, line: int) -> None:
            super().__init__()
            self.path, self.line = path, line

    def __init__(self, id: str | None = None, classes: str | None = None, auto_scroll: bool = False) -> None:
        """If `auto_scroll` is true, the view stays at the end of the document until the user scrolls up."""
        super().__init__(id=id, classes=classes)
        self._document: Document = tuple
        self._document_key: object = None
        self._auto_scroll = auto_scroll
        self._wrapped_lines: list[WrappedLine] = []
        self._pending_lines: Iterator[WrappedLine] = iter(())
        self._default_top_line = 0
        """The value of `top_line` if the user has not scrolled. It is recomputed after each batch."""

    def set_document(self, document: Document, key: object = None) -> None:
        """Display `document`. The scroll position is preserved if `key` equals that of the previous document."""
        if key != self._document_key:
            self.top_line = self._default_top_line = 0
        self._document, self._document_key = document, key
        self._reload_document()

    def on_resize(self) -> None:
        self._reload_document()

    def on_click(self, event: events.Click) -> None:
        if reference := event.style.meta.get(REFERENCE_META_KEY):
            self.post_message(self.ReferenceClicked(*reference))

    def render_viewport_line(self, y: int, width: int) -> Strip:
        index = self.top_line + y
        if index >= len(self._wrapped_lines):
            return render_strip(self, Content(), width)
        line = self._wrapped_lines[index]
        return render_strip(self, render_wrapped_line(line, width), width, line.block.line_style)

    def action_move(self, line_offset: int) -> None:
        self.scroll_to_line(self.top_line + line_offset)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self.size.height - 1, 1))

    def action_edge(self, direction: int) -> None:
        self.action_move(direction * self.line_count)

    def _reload_document(self) -> None:
        if self.size.width:
            self._wrapped_lines = []
            self._pending_lines = wrap_blocks(self._document(), self.size.width - 1)
            self._load_batch(self._pending_lines, _BATCH_LINE_COUNT + self.top_line)

    def _load_batch(self, pending_lines: Iterator[WrappedLine], batch_size: int) -> None:
        if pending_lines is not self._pending_lines:
            return  # The document was reloaded after this batch was scheduled.
        has_scrolled = self.top_line != self._default_top_line
        was_at_end = bool(self._wrapped_lines) and 0 < self.top_line == self.max_top_line
        batch = list(islice(pending_lines, batch_size))
        self._wrapped_lines += batch
        self.set_line_count(len(self._wrapped_lines))
        self._default_top_line = min(self._compute_default_top_line(), self.max_top_line)
        if not has_scrolled:
            self.scroll_to_line(self._default_top_line)
        elif was_at_end:  # The user pressed G before the last batch was loaded.
            self.scroll_to_line(self.line_count)
        if len(batch) == batch_size:
            self.set_timer(_BATCH_INTERVAL_SECONDS, lambda: self._load_batch(pending_lines, _BATCH_LINE_COUNT))

    def _compute_default_top_line(self) -> int:
        """Return the end if `auto_scroll` is set, else 0, or the line that centers an anchor below the first page."""
        if self._auto_scroll:
            return self.line_count
        first_batch = self._wrapped_lines[:_BATCH_LINE_COUNT]
        anchor_index = next((index for index, line in enumerate(first_batch) if line.block.is_anchor), 0)
        return anchor_index - self.size.height // 2 if anchor_index >= self.size.height - 1 else 0

"""A list that renders only its visible lines, so the frame time is independent of the item count."""

__lazy_modules__ = ["codex_review.tui.documents.blocks"]

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.geometry import Region
from textual.strip import Strip

from codex_review.tui.documents.blocks import create_paragraph, render_block
from codex_review.tui.widgets.rendering import render_strip, truncate_to_width
from codex_review.tui.widgets.scrollable import Scrollable

type HeaderRenderer = Callable[[int], Content]
"""Returns the column headers for a width in cells."""

_MAX_LINES_PER_ITEM = 4
_MAX_MEASURED_ITEM_COUNT = 100
"""A longer list has one line per item."""


@dataclass(frozen=True)
class ListItem:
    key: str
    """Not necessarily unique: all items with the selected key are highlighted."""
    render_lines: Callable[[int, int], Sequence[Content]]
    """Takes the width and the maximum line count."""


@dataclass(frozen=True)
class ListSelection:
    key: str
    source: VirtualList
    is_double_click: bool = False


class VirtualList(Scrollable):
    """Gives each item up to _MAX_LINES_PER_ITEM lines if all items then fit in the viewport."""

    def __init__(
        self, on_select: Callable[[ListSelection], None], id: str | None = None, classes: str | None = None
    ) -> None:
        """`on_select` is called synchronously when the user selects an item.

        A message could be handled after the next buffered key, whose action would then use the previous selection.
        """
        super().__init__(id=id, classes=classes)
        self._selection_callback = on_select
        self.items: Sequence[ListItem] = ()
        self.cursor_index = 0
        self.selected_key: str | None = None
        self.max_item_height = 1
        self._placeholder = ""
        self._header_renderer: HeaderRenderer | None = None
        self._first_index_by_key: dict[str, int] = {}
        self._line_positions: list[tuple[int, int]] = []
        """For each line, the index of its item and its offset within that item."""
        self._item_top_lines: list[int] = [0]
        """The index of the first line of each item, followed by the total line count."""
        self._strip_cache: LRUCache[object, Strip] = LRUCache(256)

    def set_items(
        self, items: Sequence[ListItem], placeholder: str = "", header_renderer: HeaderRenderer | None = None
    ) -> None:
        """Replace the items. If `items` is empty, `placeholder` is displayed instead of the header and the items."""
        self.refresh()
        self.items, self._placeholder = items, placeholder
        self._header_renderer = header_renderer if items else None
        self._first_index_by_key = {item.key: index for index, item in reversed(list(enumerate(items)))}
        self.cursor_index = min(self.cursor_index, max(len(items) - 1, 0))
        self._measure_items()

    def get_fixed_item_height(self, width: int) -> int | None:
        """Return the line count of every item at `width`, or None if it depends on the viewport's height."""
        return None

    def __contains__(self, key: object) -> bool:
        return key in self._first_index_by_key

    def highlight_key(self, key: str | None) -> None:
        """Highlight the items with `key` without calling `on_select`."""
        if key is not None and key in self and self.items[self.cursor_index].key != key:
            self._set_highlight(key, self._first_index_by_key[key])
        elif key != self.selected_key:
            self._set_highlight(key, self.cursor_index)

    def select_index(self, index: int, is_double_click: bool = False) -> None:
        """Highlight the item at `index`, clamped to the valid range, and call `on_select`."""
        if self.items:
            index = max(0, min(index, len(self.items) - 1))
            key = self.items[index].key
            self._set_highlight(key, index)
            self._selection_callback(ListSelection(key, self, is_double_click))

    def action_move(self, item_offset: int) -> None:
        self.select_index(self.cursor_index + item_offset if self.selected_key in self else self.cursor_index)

    def action_page(self, direction: int) -> None:
        self.action_move(direction * max(self._available_height // self.max_item_height, 1))

    def action_edge(self, direction: int) -> None:
        self.select_index(direction * len(self.items))

    def on_resize(self) -> None:
        self._measure_items()
        self._scroll_to_cursor()

    def on_show(self) -> None:
        self._scroll_to_cursor()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and not self.is_on_scrollbar(event) and (position := self._get_line_position(offset.y)):
            self.select_index(position[0], is_double_click=event.chain > 1)

    def render_viewport_line(self, y: int, width: int) -> Strip:
        if not self.items:
            return render_strip(self, self._render_placeholder_line(y), width)
        if self._header_renderer and y < self._header_height:
            return render_strip(self, Content(" ") + self._header_renderer(self._item_width), width)
        if (position := self._get_line_position(y)) is None:
            return render_strip(self, Content(), width)
        item_index, line_offset = position
        item, line_style = self.items[item_index], ""
        if item.key == self.selected_key:
            line_style = "on $cursor" if self.has_focus and item_index == self.cursor_index else "on $selected"
        cache_key = position, line_style, width
        if (strip := self._strip_cache.get(cache_key)) is None:
            lines = item.render_lines(self._item_width, self.max_item_height)
            text = truncate_to_width(lines[line_offset], self._item_width) if line_offset < len(lines) else Content()
            marker = Content.styled("▌" if line_style else " ", "$primary")
            strip = self._strip_cache[cache_key] = render_strip(self, marker + text, width, line_style)
        return strip

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strip_cache.clear()

    @property
    def _item_width(self) -> int:
        """The width without the selection marker and the scrollbar."""
        return max(self.size.width - 2, 1)

    @property
    def _header_height(self) -> int:
        """Column headers apply only to items of one line."""
        return 1 if self._header_renderer and self.max_item_height == 1 else 0

    @property
    def _available_height(self) -> int:
        return self.size.height - self._header_height

    def _get_line_position(self, y: int) -> tuple[int, int] | None:
        """Return the item index and the line offset at viewport line `y`, or None if no item is there."""
        y -= self._header_height
        index = y + self.top_line
        return self._line_positions[index] if y >= 0 and index < len(self._line_positions) else None

    def _render_placeholder_line(self, y: int) -> Content:
        width, height = self._item_width, self.size.height
        lines = render_block(create_paragraph(self._placeholder, "italic $muted"), width - 2, max(height, 1))
        index = y - (height - len(lines)) // 2
        return truncate_to_width(lines[index], width).center(width + 2) if 0 <= index < len(lines) else Content()

    def _measure_items(self) -> None:
        self._strip_cache.clear()
        fixed_height = self.get_fixed_item_height(self._item_width)
        self.max_item_height = fixed_height or 1
        heights = [self.max_item_height] * len(self.items)
        if fixed_height is None and len(self.items) <= _MAX_MEASURED_ITEM_COUNT:
            for max_line_count in range(2, _MAX_LINES_PER_ITEM + 1):
                candidate_heights = [len(item.render_lines(self._item_width, max_line_count)) for item in self.items]
                if sum(candidate_heights) > self._available_height:
                    break
                self.max_item_height, heights = max_line_count, candidate_heights
        self._line_positions, self._item_top_lines = [], [0]
        for item_index, height in enumerate(heights):
            self._line_positions += [(item_index, line_offset) for line_offset in range(height)]
            self._item_top_lines.append(len(self._line_positions))
        self.set_line_count(len(self._line_positions) + self._header_height)

    def _set_highlight(self, key: str | None, cursor_index: int) -> None:
        """Move the highlight, and repaint only the lines of the previous and the new key."""
        dirty_keys = self.selected_key, key
        self.selected_key, self.cursor_index = key, cursor_index
        self._scroll_to_cursor()
        width, height = self.size
        dirty_regions = [
            Region(0, y, width, 1)
            for y in range(height)
            if (position := self._get_line_position(y)) and self.items[position[0]].key in dirty_keys
        ]
        if dirty_regions:
            self.refresh(*dirty_regions)

    def _scroll_to_cursor(self) -> None:
        """Center the selected item if it is outside the viewport, so that the following items are visible too."""
        height = self._available_height
        if self.selected_key in self and height > 0:
            top, bottom = self._item_top_lines[self.cursor_index], self._item_top_lines[self.cursor_index + 1]
            if top < self.top_line or bottom > self.top_line + height:
                self.scroll_to_line(min((top + bottom - height + 1) // 2, top))

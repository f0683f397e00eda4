"""The file list, with line counts, finding counts, readers and viewed marks."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from textual import events
from textual.cache import LRUCache
from textual.content import Content
from textual.strip import Strip

from codex_review.debate.findings import Finding
from codex_review.debate.types import DISPLAY_NAMES, SIDES, Side
from codex_review.filesystem import write_file_atomically
from codex_review.tui import labels
from codex_review.tui.panes.finding_cells import CLOSED_STATUSES
from codex_review.tui.widgets.rendering import justify_line, render_strip
from codex_review.tui.widgets.scrollable import Scrollable
from codex_review.workspace.stored_change import StoredChange

NO_LOCATION_LABEL = "(no location)"
"""The label of the empty path, under which the findings without a path are listed."""
_ROW_HEIGHT = 2


class ViewedFiles:
    def __init__(self, review_directory: Path | None) -> None:
        self._file = review_directory / "viewed.json" if review_directory else None
        self.paths: set[str] = set()
        if self._file:
            with suppress(OSError, ValueError, TypeError):
                self.paths = set(json.loads(self._file.read_bytes()))

    def toggle_path(self, path: str) -> None:
        """Raises OSError if the marks cannot be saved."""
        self.paths ^= {path}
        if self._file:
            write_file_atomically(self._file, json.dumps(list(self.paths)).encode())


class FileList(Scrollable, can_focus=False):
    def __init__(self, change: StoredChange, viewed_files: ViewedFiles, on_selected: Callable[[str], None]) -> None:
        super().__init__(id="file-list", classes="pane")
        self._change, self._viewed_files, self._on_selected = change, viewed_files, on_selected
        self.paths: list[str] = []
        self.findings: dict[str, list[Finding]] = {}
        self.readers: dict[str, list[Side]] = {}
        self.inherited_paths: frozenset[str] = frozenset()
        self._selected_index = 0
        self._strips: LRUCache[object, Strip] = LRUCache(256)

    def set_files(self, paths: list[str], findings: dict[str, list[Finding]], readers: dict[str, list[Side]]) -> None:
        self.paths, self.findings, self.readers = paths, findings, readers
        self._strips.clear()

    def select_path(self, path: str) -> None:
        self._selected_index = self.paths.index(path)
        self.line_count = len(self.paths) * _ROW_HEIGHT
        viewed_count = len(self._viewed_files.paths.intersection(self.paths))
        self.border_title = f"Files {self._selected_index + 1:,}/{len(self.paths):,}"
        self.border_subtitle = f"{viewed_count:,} viewed"
        self.on_resize()
        self.refresh()

    def on_resize(self) -> None:
        line = self._selected_index * _ROW_HEIGHT
        if self.size.height:
            self.scroll_to_line(min(max(self.top_line, line + _ROW_HEIGHT - self.size.height), line))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and not self.is_on_scrollbar(event) and self.top_line + offset.y < self.line_count:
            self._on_selected(self.paths[(self.top_line + offset.y) // _ROW_HEIGHT])

    def format_line_counts(self, path: str) -> Content:
        added_count, removed_count = self._change.count_changed_lines(path)
        if not (added_count or removed_count):
            return Content.styled(self._change.get_change_label(path), "$muted")
        return Content.assemble((f"+{added_count}", "$success"), " ", (f"-{removed_count}", "$error"))

    def render_viewport_line(self, y: int, width: int) -> Strip:
        index, line_offset = divmod(self.top_line + y, _ROW_HEIGHT)
        if index >= len(self.paths):
            return render_strip(self, Content(), width)
        path, is_selected = self.paths[index], index == self._selected_index
        key = (path, line_offset, width, is_selected, path in self._viewed_files.paths)
        if (strip := self._strips.get(key)) is None:
            strip = self._strips[key] = self._render_file_line(path, line_offset, width, is_selected)
        return strip

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._strips.clear()

    def _render_file_line(self, path: str, line_offset: int, width: int, is_selected: bool) -> Strip:
        marker = ("▌" if is_selected else " ", "$primary")
        left, right = self._format_details(path) if line_offset else self._format_name(path, width - 3)
        line = Content.assemble(marker, left)
        line = justify_line(line, right, width) if right else line
        return render_strip(self, line, width, "on $selected" if is_selected else "")

    def _format_name(self, path: str, width: int) -> tuple[Content, Content]:
        is_viewed = path in self._viewed_files.paths
        directory, slash, name = labels.shorten_location(path or NO_LOCATION_LABEL, width).rpartition("/")
        parts = ("✓ " if is_viewed else "  ", (directory + slash, "$muted"), (name, "$muted" if is_viewed else "bold"))
        return Content.assemble(*parts), Content()

    def _format_details(self, path: str) -> tuple[Content, Content]:
        parts: list[tuple[str, str]] = []
        if findings := self.findings.get(path):
            open_findings = [finding for finding in findings if finding.status not in CLOSED_STATUSES]
            style = labels.format_severity(open_findings[0].severity)[1] if open_findings else "$muted"
            parts.append((f"●{len(open_findings)} " if open_findings else f"○{len(findings)} ", style))
        if path in self.inherited_paths:
            parts.append(("inherited", "$muted"))
        elif (readers := self.readers.get(path)) is not None:
            parts += [(DISPLAY_NAMES[side][0], f"${side}") if side in readers else ("·", "$faint") for side in SIDES]
        return Content.assemble("  ", self.format_line_counts(path)), Content.assemble(*parts)

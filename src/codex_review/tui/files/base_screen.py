"""The layout of the Files screen, and its synchronization with the main screen's view model and selection."""

import asyncio
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.screen import Screen
from textual.worker import WorkType

from codex_review.debate.coverage import get_file_readers, get_inherited_files
from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.tui.base_screen import BaseScreen
from codex_review.tui.files.diff_view import DiffView
from codex_review.tui.files.file_list import NO_LOCATION_LABEL, FileList, ViewedFiles
from codex_review.tui.files.highlighting import Highlighter
from codex_review.tui.files.rows import (
    CONTEXT_LINE_COUNT,
    Row,
    build_rows,
    find_line_index,
    render_finding,
    wrap_code_rows,
)
from codex_review.tui.panes.banner import render_banner
from codex_review.tui.panes.finding_cells import CLOSED_STATUSES
from codex_review.tui.panes.header import render_header
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.line_view import LineView
from codex_review.workspace.stored_change import FileContent, StoredChange

_MIN_SPLIT_WIDTH = 140
_MAX_TEXT_WIDTH = 110
_PREFETCH_DELAY_SECONDS = 0.05


class FilesBaseScreen(Screen[None]):
    CSS_PATH = get_stylesheet_path("files")
    AUTO_FOCUS = "#diff"

    def __init__(self, main_screen: BaseScreen, state: ReviewState) -> None:
        super().__init__()
        self.main_screen, self.state = main_screen, state
        session = main_screen.session
        self.change = StoredChange(session.review_directory or session.replayed_directory, state.start.scope)
        self.viewed_files = ViewedFiles(session.review_directory)
        self.header, self.banner, self.key_bar = LineView(id="header"), LineView(id="banner"), LineView(id="key-bar")
        self.file_list = FileList(self.change, self.viewed_files, self.open_file)
        self.diff_view = DiffView(self._share_selection, self._cross_file_edge, self.update_rows)
        self.path = ""
        self.expanded_indexes: set[int] = set()
        self.toggled_finding_ids: set[str] = set()
        self.split_override: bool | None = None
        self._opened_paths: list[str] = []
        self._prefetched_files: dict[str, tuple[FileContent, Highlighter]] = {}
        self._update_file_list()

    @property
    def is_split(self) -> bool:
        if self.split_override is not None:
            return self.split_override
        signs = {line.sign for line in self.diff_view.content.lines}
        return self.diff_view.size.width >= _MIN_SPLIT_WIDTH and len(signs) > 1

    def compose(self) -> ComposeResult:
        yield Container(self.header, self.banner, id="top")
        yield Container(self.file_list, self.diff_view, id="files-body")
        yield Container(self.key_bar, id="bottom")

    def on_mount(self) -> None:
        self.set_interval(1, self._update_header)

    def on_screen_resume(self) -> None:
        self.call_later(self.main_screen.refresh_view)

    def refresh_view(self) -> None:
        view_model = self.main_screen.view_model
        self._update_header()
        self.banner.set_renderer(partial(render_banner, view_model))
        if view_model.state and view_model.state is not self.state:
            self.state = view_model.state
            self._update_file_list()
            if self.path not in self.file_list.paths:
                self.open_file(self.file_list.paths[0], share_selection=False)
            elif self.diff_view.content.is_excerpt:
                self._reload_excerpts()
            self.file_list.select_path(self.path)
            self.update_rows()

    def open_location(self, path: str | None, line: int | None) -> None:
        """Without `path`, show the selected finding, or else keep the position."""
        finding = self.state.get_finding(self.main_screen.selected_id or "")
        if path is None and finding:
            self.open_finding(finding)
        elif path is None:
            if not self.diff_view.rows:
                self.open_file(self.file_list.paths[0])
        else:
            if path not in self.file_list.paths:
                self._opened_paths.append(path)
                self._update_file_list()
            self.open_file(path, share_selection=False)
            if (index := find_line_index(self.diff_view.content.lines, line)) is not None:
                self.reveal_line(index)

    def read_content(self, path: str) -> FileContent:
        if not path:
            return FileContent(notes=["Findings that cite no file are listed here."])
        return self.change.read_content(path, [finding.citation for finding in self.file_list.findings.get(path, ())])

    def open_file(self, path: str, share_selection: bool = True) -> None:
        view = self.diff_view
        self.path, self.expanded_indexes = path, set()
        view.set_content(*(self._prefetched_files.pop(path, None) or self._load_file(path)))
        view.set_rows(self._build_rows(), 0, 0)
        view.border_title = Content(path.replace("\n", "↵") or NO_LOCATION_LABEL)
        view.border_subtitle = self.file_list.format_line_counts(path)
        self.file_list.select_path(path)
        if share_selection:
            self._share_selection()
        prefetch: WorkType[None] = partial(self._prefetch_next_file, path)
        self.call_after_refresh(self.run_worker, prefetch, group="prefetch", exclusive=True)

    def open_finding(self, finding: Finding) -> None:
        view, path = self.diff_view, finding.citation.path or ""
        if path != self.path or not view.rows:
            self.open_file(path, share_selection=False)
        indexes = (i for i, row in enumerate(view.rows) if row.finding and row.finding.id == finding.id)
        view.move_cursor(next(indexes, 0), is_jump=True)

    def reveal_line(self, index: int) -> None:
        view = self.diff_view
        if not any(index in row.indexes for row in view.rows):
            self.expanded_indexes.update(range(index - CONTEXT_LINE_COUNT, index + CONTEXT_LINE_COUNT + 1))
            self.update_rows()
        view.is_old_side = view.content.lines[index].sign == "-"
        view.repaint_rows()
        view.move_cursor(next(i for i, row in enumerate(view.rows) if index in row.indexes), is_jump=True)

    def update_rows(self) -> None:
        """Lay out the file again, keeping the cursor on its line or finding and at its offset in the viewport."""
        view, rows = self.diff_view, self._build_rows()
        row, cursor_index = view.cursor_row, view.cursor_index
        if finding := row.finding:
            old_indexes, new_indexes = (
                [i for i, other in enumerate(candidates) if other.finding and other.finding.id == finding.id]
                for candidates in (view.rows, rows)
            )
            offset = cursor_index - old_indexes[0]
            if new_indexes:
                cursor_index = new_indexes[offset if offset < len(new_indexes) else 0]
        elif (index := row.gap[0] if row.gap else view.get_line_index()) is not None:
            matches = (i for i, other in enumerate(rows) if index in other.indexes or index in (other.gap or ()))
            cursor_index = next(matches, cursor_index)
        offset = view.cursor_index - view.top_line
        view.set_rows(rows, cursor_index, offset if 0 <= offset < view.size.height else view.size.height // 3)

    def _load_file(self, path: str) -> tuple[FileContent, Highlighter]:
        content = self.read_content(path)
        return content, Highlighter(path, content.lines)

    async def _prefetch_next_file(self, path: str) -> None:
        """Read the file after `path` and highlight its first viewport, yielding to key events between the lines."""
        await asyncio.sleep(_PREFETCH_DELAY_SECONDS)
        paths = self.file_list.paths
        if path not in paths[:-1]:
            return
        next_path = paths[paths.index(path) + 1]
        content, highlighter = self._load_file(next_path)
        # Excerpts depend on the findings, which may change before the file is opened.
        self._prefetched_files = {} if content.is_excerpt else {next_path: (content, highlighter)}
        for row in build_rows(content, (), (), self.is_split, _MAX_TEXT_WIDTH)[: self.diff_view.size.height]:
            await asyncio.sleep(0)
            for index in row.indexes:
                if index is not None:
                    highlighter.get_line(index)

    def _build_rows(self) -> list[Row]:
        findings = []
        for finding in self.file_list.findings.get(self.path, ()):
            is_collapsed = (finding.status in CLOSED_STATUSES) != (finding.id in self.toggled_finding_ids)
            findings.append((finding, list(render_finding(self.state, finding, is_collapsed))))
        text_width = min(max(self.diff_view.size.width - 6, 10), _MAX_TEXT_WIDTH)
        view, is_split = self.diff_view, self.is_split
        rows = build_rows(view.content, findings, self.expanded_indexes, is_split, text_width)
        return wrap_code_rows(rows, view.content.lines, view.get_code_width(is_split)) if view.size.width else rows

    def _reload_excerpts(self) -> None:
        content = self.read_content(self.path)
        if content.lines != self.diff_view.content.lines:
            self.open_file(self.path, share_selection=False)

    def _update_file_list(self) -> None:
        findings: dict[str, list[Finding]] = {}
        for finding in sorted(self.state.findings.values(), key=lambda finding: finding.rank):
            findings.setdefault(finding.citation.path or "", []).append(finding)
        scope = self.state.start.scope
        paths = (*scope.files, *scope.excluded_files, *scope.hidden_files, *sorted(findings), *self._opened_paths)
        self.file_list.inherited_paths = frozenset(get_inherited_files(self.state))
        self.file_list.set_files(list(dict.fromkeys(paths)) or [""], findings, get_file_readers(self.state))

    def _update_header(self) -> None:
        self.header.set_renderer(partial(render_header, self.main_screen.view_model, self.main_screen.get_time()))

    def _share_selection(self) -> None:
        main_screen, finding = self.main_screen, self.diff_view.cursor_row.finding
        if finding and (finding.id != main_screen.selected_id or main_screen.selection_pane is main_screen.contracts):
            main_screen.is_following_caption = False
            main_screen.selection_pane = main_screen.matrix
            main_screen.select_item(finding.id)

    def _cross_file_edge(self, direction: int) -> None:
        index = self.file_list.paths.index(self.path) + direction
        if 0 <= index < len(self.file_list.paths):
            self.open_file(self.file_list.paths[index])
            self.diff_view.action_edge(-direction)

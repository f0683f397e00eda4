"""The Files screen: adds the key bindings, navigation, search and decisions to FilesBaseScreen."""

import re
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from codex_review.debate.state import ReviewState
from codex_review.tui.decision_controller import DecisionController
from codex_review.tui.editor import open_editor
from codex_review.tui.files.base_screen import FilesBaseScreen
from codex_review.tui.files.keys import FILES_BINDINGS, FilesHelpDialog
from codex_review.tui.key_bar import render_key_bar
from codex_review.tui.widgets.filter_input import FilterInput
from codex_review.tui.widgets.hints import create_key_hint

_TEXT_INPUT_ACTIONS = ("add_finding", "ask", "dismiss_finding", "search")
"""These have priority bindings, so that their input has the focus before the next key is dispatched."""
_EXPANDED_LINE_COUNT = 20


class FilesScreen(FilesBaseScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(binding.keys, binding.action, priority=binding.action in _TEXT_INPUT_ACTIONS)
        for binding in FILES_BINDINGS
        if binding.keys
    ]

    def __init__(self, controller: DecisionController, state: ReviewState) -> None:
        super().__init__(controller.screen, state)
        self._controller = controller
        self.search_input: FilterInput | None = None
        self._search_text = ""

    def on_mount(self) -> None:
        self._update_key_bar()

    def refresh_view(self) -> None:
        super().refresh_view()
        self._update_key_bar()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self.search_input is None or action not in _TEXT_INPUT_ACTIONS

    def action_back(self) -> None:
        if self._search_text:
            self._set_search_text("")
        elif self.is_active:
            self.app.pop_screen()

    def action_move_file(self, direction: int) -> None:
        paths = self.file_list.paths
        if 0 <= (index := paths.index(self.path) + direction) < len(paths):
            self.open_file(paths[index])

    def action_move_hunk(self, direction: int) -> None:
        view = self.diff_view
        indexes = [i for i in self._list_hunk_rows()[::direction] if (i - view.cursor_index) * direction > 0]
        if not indexes:
            paths = self._list_following_paths(direction, wrap=False)
            if (path := next((path for path in paths if any(self.change.count_changed_lines(path))), None)) is None:
                return
            self.open_file(path)
            indexes = self._list_hunk_rows()[::direction] or [0]
        view.move_cursor(indexes[0], is_jump=True)

    def action_move_finding(self, direction: int) -> None:
        view = self.diff_view
        current = view.cursor_row.finding
        rows = view.rows[view.cursor_index :: direction]
        if finding := next((row.finding for row in rows if row.finding and row.finding is not current), None):
            self.open_finding(finding)
            return
        for path in self._list_following_paths(direction):
            if path in self.file_list.findings:
                self.open_file(path, share_selection=False)
                self.open_finding(next(row.finding for row in view.rows[::direction] if row.finding))
                return
        self.notify("There are no findings.")

    def action_move_match(self, direction: int) -> None:
        view = self.diff_view
        if (pattern := view.search_pattern) is None:
            return
        row = view.cursor_row
        current_index = row.gap[0] if row.gap else view.get_line_index()
        start = -1 if current_index is None else current_index
        if self._reveal_match(pattern, direction, start + direction):
            return
        for path in self._list_following_paths(direction):
            is_path_match = bool(pattern.search(path))
            is_candidate = path == self.path or self.change.has_diff_match(path, pattern)
            if is_path_match or (is_candidate and any(pattern.search(x.text) for x in self.read_content(path).lines)):
                self.open_file(path)
                self._reveal_match(pattern, direction, 0 if direction > 0 else len(view.content.lines) - 1)
                return
        self.notify(f"No match for “{self._search_text}”.", markup=False)

    async def action_search(self) -> None:
        self.search_input = FilterInput("")
        self.search_input.placeholder = "Search the paths and the diff. Enter finds the next match, Esc clears."
        await self.query_one("#bottom").mount(self.search_input, before=self.key_bar)
        self.set_focus(self.search_input)

    def on_filter_input_text_changed(self, message: FilterInput.TextChanged) -> None:
        self._set_search_text(message.text)

    def on_filter_input_closed(self) -> None:
        search_input, self.search_input = self.search_input, None
        if search_input:
            self.set_focus(self.diff_view)
            search_input.remove()
            self.action_move_match(1)
            self.main_screen.refresh_view()

    def action_toggle_row(self) -> None:
        row = self.diff_view.cursor_row
        if row.finding:
            self.toggled_finding_ids ^= {row.finding.id}
        elif row.gap:
            if row.gap.start:
                self.expanded_indexes.update(row.gap[:_EXPANDED_LINE_COUNT])
            if row.gap.stop < len(self.diff_view.content.lines):
                self.expanded_indexes.update(row.gap[-_EXPANDED_LINE_COUNT:])
        else:
            self.action_move_match(1)
            return
        self.update_rows()

    def action_toggle_whole_file(self) -> None:
        has_gaps = any(row.gap for row in self.diff_view.rows)
        self.expanded_indexes = set(range(len(self.diff_view.content.lines) if has_gaps else 0))
        self.update_rows()

    def action_toggle_split(self) -> None:
        self.split_override = not self.is_split
        self.update_rows()

    def action_toggle_side(self) -> None:
        self.diff_view.is_old_side = not self.diff_view.is_old_side
        self.diff_view.repaint_rows()

    def action_toggle_list(self) -> None:
        self.file_list.display = not self.file_list.display

    def action_toggle_viewed(self) -> None:
        try:
            self.viewed_files.toggle_path(self.path)
        except OSError as error:
            self.notify(f"Cannot save the viewed marks: {error.strerror}.", severity="warning", markup=False)
        self.file_list.select_path(self.path)
        if self.path in self.viewed_files.paths:
            self.action_move_file(1)

    def action_scroll_columns(self, direction: int) -> None:
        view = self.diff_view
        max_offset = max((len(line.text) for line in view.content.lines), default=0) - 10
        view.column_offset = max(min(view.column_offset + direction * (view.size.width // 4), max_offset), 0)
        view.repaint_rows()

    async def action_add_finding(self) -> None:
        if (index := self.diff_view.get_line_index()) is None:
            self.notify("Move the cursor to a line of code first.", severity="warning")
            return
        line = self.diff_view.content.lines[index]
        number = line.new_number or line.old_position
        await self._controller.open_finding_dialog(self.path, number, line.sign == "-", line.text[:500])

    async def action_ask(self) -> None:
        await self._controller.open_question_dialog(self._get_finding_id())

    async def action_dismiss_finding(self) -> None:
        await self._controller.open_dismissal_dialog(self._get_finding_id())

    def action_rule(self) -> None:
        if self._select_finding():
            self._controller.rule_on_selection()

    def action_undo(self) -> None:
        if self._select_finding():
            self._controller.undo_ruling()

    def action_open(self) -> None:
        self._controller.open_pending_decision()

    def action_take_over(self) -> None:
        self._controller.takeover.take_over()

    def action_plan(self) -> None:
        self._controller.open_plan_dialog()

    def action_implement(self) -> None:
        self._controller.open_implement_dialog()

    def action_recheck(self) -> None:
        self._controller.confirm_recheck()

    async def action_publish(self) -> None:
        await self.main_screen.run_action("publish")

    async def action_report(self) -> None:
        await self.main_screen.run_action("report")

    async def action_pane(self, number: int) -> None:
        if self.is_active:
            self.app.pop_screen()
            await self.main_screen.run_action(f"pane({number})")

    async def action_pause(self) -> None:
        await self.main_screen.run_action("pause")

    def action_edit(self) -> None:
        index = self.diff_view.get_line_index()
        number = None if index is None else self.diff_view.content.lines[index].new_position
        open_editor(self.app, self.state.start.scope.root, self.path, number)

    def action_help(self) -> None:
        self.app.push_screen(FilesHelpDialog())

    def _get_finding_id(self) -> str | None:
        """Return the ID of the finding at the cursor, or of the first one on the cursor's line."""
        view = self.diff_view
        following_rows = (row for row in view.rows[view.cursor_index + 1 :] if not row.segment_index)
        rows = (view.cursor_row, next(following_rows, view.cursor_row))
        return next((row.finding.id for row in rows if row.finding), None)

    def _select_finding(self) -> bool:
        if finding_id := self._get_finding_id():
            self.main_screen.selection_pane = self.main_screen.matrix
            self.main_screen.select_item(finding_id)
        else:
            self.notify("Move the cursor to a finding first.", severity="warning")
        return finding_id is not None

    def _list_following_paths(self, direction: int, wrap: bool = True) -> list[str]:
        paths = self.file_list.paths[::direction]
        start = paths.index(self.path) + 1
        return paths[start:] + (paths[:start] if wrap else [])

    def _list_hunk_rows(self) -> list[int]:
        """Return the index of the first row of each run of changed lines."""
        lines, starts, was_changed = self.diff_view.content.lines, [], False
        for row_index, row in enumerate(self.diff_view.rows):
            if not row.finding:
                is_changed = any(index is not None and lines[index].sign != " " for index in row.indexes)
                if is_changed and not was_changed:
                    starts.append(row_index)
                was_changed = is_changed
        return starts

    def _reveal_match(self, pattern: re.Pattern[str], direction: int, start: int) -> bool:
        view = self.diff_view
        lines = view.content.lines
        for index in range(start, len(lines) if direction > 0 else -1, direction):
            if match := pattern.search(lines[index].text):
                is_visible = match.end() < view.size.width // (1 + self.is_split) - 12
                view.column_offset = 0 if is_visible else max(match.start() - 20, 0)
                self.reveal_line(index)
                return True
        return False

    def _set_search_text(self, text: str) -> None:
        """The search ignores case unless `text` has an uppercase letter."""
        self._search_text = text
        flags = re.IGNORECASE if text == text.lower() else re.NOFLAG
        self.diff_view.search_pattern = re.compile(re.escape(text), flags) if text else None
        self.diff_view.repaint_rows()
        self._update_key_bar()

    def _update_key_bar(self) -> None:
        hints = [create_key_hint(key.key_display, key.label, key.action) for key in FILES_BINDINGS if key.label]
        if self.main_screen.view_model.can_have_request:
            hints.insert(1, create_key_hint("P", "publish", "publish"))
        if self._search_text:
            hints[:1] = [
                create_key_hint("Esc", "clear search", "back"),
                create_key_hint("Enter", "next match", "move_match(1)"),
                create_key_hint("N", "previous", "move_match(-1)"),
            ]
        self.key_bar.set_renderer(partial(render_key_bar, hints))

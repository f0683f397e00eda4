"""The main screen: adds the key bindings, the key bar, the filter and the dialogs to BaseScreen."""

__lazy_modules__ = [
    "codex_review.tui.clipboard",
    "codex_review.tui.dialogs.help",
    "codex_review.tui.dialogs.publish",
    "codex_review.tui.dialogs.references",
    "codex_review.tui.dialogs.report",
    "codex_review.tui.documents.references",
    "codex_review.tui.editor",
    "codex_review.tui.files.screen",
    "codex_review.tui.widgets.filter_input",
]

from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual.binding import Binding, BindingType

from codex_review.engine.session import Session
from codex_review.tui.base_screen import BaseScreen
from codex_review.tui.bindings import KEY_BINDINGS
from codex_review.tui.clipboard import copy_text
from codex_review.tui.decision_controller import DecisionController
from codex_review.tui.dialogs.help import HelpDialog
from codex_review.tui.dialogs.publish import PublishDialog
from codex_review.tui.dialogs.references import ReferencesDialog
from codex_review.tui.dialogs.report import ReportDialog
from codex_review.tui.documents.references import Reference, resolve_path
from codex_review.tui.editor import open_editor
from codex_review.tui.files.screen import FilesScreen
from codex_review.tui.key_bar import render_key_bar, sort_by_priority
from codex_review.tui.view_model import is_first_round
from codex_review.tui.widgets.filter_input import FilterInput
from codex_review.tui.widgets.hints import create_key_hint
from codex_review.tui.widgets.text_view import TextView

_PLAYBACK_ACTIONS = ("pause", "step", "speed", "seek")
_TEXT_INPUT_ACTIONS = ("note", "dismiss_finding", "filter")
"""These have priority bindings, so that their input has the focus before the next key is dispatched."""
_PANE_COUNT = 7
_MAX_FILTER_HINT_LENGTH = 20


class MainScreen(BaseScreen):
    ALLOW_IN_MAXIMIZED_VIEW = "#top, #bottom"
    ESCAPE_TO_MINIMIZE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        *(
            Binding(
                binding.keys,
                binding.action,
                binding.label,
                tooltip=binding.description,
                priority=binding.action in _TEXT_INPUT_ACTIONS,
            )
            for binding in KEY_BINDINGS
        ),
        *(Binding(str(number), f"pane({number})") for number in range(1, _PANE_COUNT + 1)),
    ]

    def __init__(self, session: Session, get_time: Callable[[], float]) -> None:
        super().__init__(session, get_time)
        self.decision_controller = DecisionController(self)
        self._filter_input: FilterInput | None = None
        self.files_screen: FilesScreen | None = None

    def refresh_view(self) -> None:
        super().refresh_view()
        text_input = self._filter_input
        if self.files_screen and self.files_screen in self.app.screen_stack:
            self.files_screen.refresh_view()
            text_input = self.files_screen.search_input
        self.decision_controller.check_pending_decision(is_typing=text_input is not None)

    def open_files(self, path: str | None = None, line: int | None = None) -> None:
        """Show the Files screen at `line` of `path`. The default is the selected finding."""
        if (state := self.view_model.state) is None:
            self.notify("The review has not started yet.")
            return
        if self.files_screen is None:
            self.files_screen = FilesScreen(self.decision_controller, state)
            self.app.install_screen(self.files_screen, "files")
        else:
            self.files_screen.refresh_view()
        self.files_screen.open_location(path, line)
        if self.files_screen not in self.app.screen_stack:
            self.app.push_screen(self.files_screen)

    def action_files(self) -> None:
        self.open_files()

    def action_add_finding(self) -> None:
        self.open_files()
        if self.files_screen:
            self.notify("Move the cursor to a line, then press a.")

    def select_item(self, item_id: str | None) -> None:
        super().select_item(item_id)
        self._update_key_bar()

    def on_descendant_focus(self) -> None:
        self._update_key_bar()

    def watch_maximized(self) -> None:
        self.update_list_titles()
        self._update_key_bar()

    def on_screen_resume(self) -> None:
        self.call_later(self.refresh_view)

    def on_filter_input_text_changed(self, message: FilterInput.TextChanged) -> None:
        self._set_filter_text(message.text)

    def on_filter_input_closed(self) -> None:
        filter_input, self._filter_input = self._filter_input, None
        if filter_input is None:
            return
        if filter_input.has_focus:
            pane = self.maximized or self.selection_pane
            self.set_focus(self.detail.main_column if pane is self.detail else pane)
        filter_input.remove()
        self._update_key_bar()
        self.refresh_view()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in _TEXT_INPUT_ACTIONS:
            return self._filter_input is None
        return self.view_model.is_playback or action not in _PLAYBACK_ACTIONS

    def is_action_available(self, action: str) -> bool:
        """Return whether the key bar and the command palette list `action`.

        Unlike `check_action`, this does not disable the key, so the action can report why it is unavailable.
        """
        state, controller = self.view_model.state, self.decision_controller
        is_writable = not self.view_model.read_only_reason
        finding, contract = self.view_model.get_finding_and_contract(self.selected_id)
        preconditions = {
            "rule": is_writable and (finding or contract),
            "undo": is_writable and state and controller.get_undoable_item(state),
            "note": is_writable and state and state.is_decision_allowed("asked" if finding else "noted"),
            "add_finding": is_writable and state and state.is_decision_allowed("finding_added"),
            "dismiss_finding": is_writable and finding and not finding.ruling,
            "take_over": not controller.takeover.get_takeover_error(),
            "implement": not controller.get_implement_error(),
            "recheck": not controller.get_recheck_error(),
            "publish": self.view_model.can_have_request,
            "plan": state and state.is_plan,
            "mask": state and is_first_round(state),
            "edit": finding and finding.citation.path,
            "copy": finding or contract,
            "select_adjacent(1)": finding or contract,
            "select_adjacent(-1)": finding or contract,
        }
        return bool(preconditions.get(action, True)) and self.check_action(action.partition("(")[0], ())

    def action_open(self) -> None:
        self.decision_controller.open_pending_decision()

    def action_rule(self) -> None:
        self.decision_controller.rule_on_selection()

    def action_undo(self) -> None:
        self.decision_controller.undo_ruling()

    async def action_note(self) -> None:
        await self.decision_controller.open_question_dialog(self.selected_id)

    async def action_dismiss_finding(self) -> None:
        await self.decision_controller.open_dismissal_dialog(self.selected_id)

    def action_take_over(self) -> None:
        self.decision_controller.takeover.take_over()

    def action_plan(self) -> None:
        self.decision_controller.open_plan_dialog()

    def action_implement(self) -> None:
        self.decision_controller.open_implement_dialog()

    def action_recheck(self) -> None:
        self.decision_controller.confirm_recheck()

    def action_publish(self) -> None:
        state, review_directory = self.view_model.state, self.session.review_directory
        if state and review_directory and self.view_model.is_publishable:
            self.app.push_screen(PublishDialog(state, review_directory))
        else:
            self.notify("Publishing requires a finished code review, not a demo or a replay.", severity="warning")

    def action_report(self) -> None:
        if state := self.view_model.state:
            self.app.push_screen(ReportDialog(state, self.session.review_directory))

    def action_help(self) -> None:
        self.app.push_screen(HelpDialog())

    def action_copy(self) -> None:
        if self.selected_id:
            copy_text(self.app, self.detail.get_plain_text(), self.session.review_directory)

    def action_edit(self) -> None:
        """Open the line that the selected finding cites, or else the first file of the selected contract."""
        state = self.view_model.state
        finding, contract = self.view_model.get_finding_and_contract(self.selected_id)
        if not state or not (finding or contract):
            return
        path, line_number = (finding.citation.path, finding.citation.line) if finding else (None, None)
        if not path and contract and contract.draft.files:
            path = contract.draft.files[0]
        open_editor(self.app, state.start.scope.root, path, line_number)

    def action_references(self) -> None:
        match self.detail.list_references():
            case []:
                self.notify("The selection has no path:line reference.")
            case [reference]:
                self._open_reference(reference)
            case references:
                self.app.push_screen(ReferencesDialog(references), self._open_reference)

    def on_text_view_reference_clicked(self, message: TextView.ReferenceClicked) -> None:
        self._open_reference(Reference(message.path, message.line))

    def _open_reference(self, reference: Reference | None) -> None:
        if reference and (state := self.view_model.state):
            scope = state.start.scope
            self.open_files(resolve_path(reference.path, scope.root, scope.files), reference.line)

    def action_mask(self) -> None:
        if self.view_model.state and not is_first_round(self.view_model.state):
            self.notify("The pre-analysis can be masked only during round 1.")
            return
        self.is_pre_analysis_hidden = not self.is_pre_analysis_hidden
        self.refresh_view()

    async def action_filter(self) -> None:
        if self._filter_input is None:
            self._filter_input = FilterInput(self.filter_text)
            await self.query_one("#bottom").mount(self._filter_input, before=self.key_bar)
            self.set_focus(self._filter_input)

    def action_back(self) -> None:
        if self.maximized:
            self.action_zoom()
        else:
            self._set_filter_text("")

    def action_pause(self) -> None:
        self.session.playback_clock.is_paused = not self.session.playback_clock.is_paused
        self.refresh_view()

    def action_step(self, direction: int) -> None:
        self.playback_cursor.step_by(direction)
        self.refresh_view()

    def action_speed(self, direction: int) -> None:
        self.playback_cursor.change_speed(direction)
        self.refresh_view()

    def action_seek(self, position: int) -> None:
        """Seek to `position`, or to the latest state if it is negative. A demo is paused while it is behind."""
        cursor = self.playback_cursor
        cursor.seek_to(len(cursor.visible_indexes) if position < 0 else position)
        if self.session.kind == "demo":
            self.session.playback_clock.is_paused = not cursor.is_at_latest
        self.refresh_view()

    def _set_filter_text(self, text: str) -> None:
        self.filter_text = text.strip()
        self.refresh_view()

    def _update_key_bar(self) -> None:
        bindings = [binding for binding in KEY_BINDINGS if binding.label and self.is_action_available(binding.action)]
        bindings = sort_by_priority(bindings)
        if self.maximized is self.detail:
            bindings = [binding for binding in bindings if binding.action != "read"]
        if self.detail.has_focus_within:
            bindings.sort(key=lambda binding: not binding.action.startswith("select_adjacent"))
        label_overrides = {"pause": "play"} if self.view_model.is_paused else {}
        hints = [
            create_key_hint(binding.key_display, label_overrides.get(binding.action, binding.label), binding.action)
            for binding in bindings
        ]
        if self.maximized:
            hints.insert(0, create_key_hint("Esc", "all panes", "back"))
        elif self.filter_text:
            label = f"clear filter “{self.filter_text[:_MAX_FILTER_HINT_LENGTH]}”"
            hints.insert(0, create_key_hint("Esc", label, "back"))
        self.key_bar.set_renderer(partial(render_key_bar, hints))

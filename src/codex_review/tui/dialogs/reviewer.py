"""The dialog that selects another program, model, effort or profile for one side."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, Label, Static

from codex_review.agents.registry import BACKENDS, get_display_name
from codex_review.debate.events import Resumed
from codex_review.debate.settings import Settings
from codex_review.debate.types import DISPLAY_NAMES, LOCAL, Side
from codex_review.engine.options import SettingsOverrides
from codex_review.engine.reviewer_selection import resolve_changed_agents
from codex_review.errors import InvalidInputError
from codex_review.tui.dialogs.base import Dialog
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.hints import create_button, wrap_items
from codex_review.tui.widgets.line_view import LineView, add_click_action

_DESCRIPTION = "Finished turns are kept. The new agent starts from a recap, and its provider receives the code."


class ReviewerDialog(Dialog[Resumed]):
    """Starts with the current settings, so that the provider changes only if the user selects another."""

    CSS_PATH = get_stylesheet_path("reviewer")
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "submit"), Binding("ctrl+n", "select_next_program")]

    def __init__(self, settings: Settings, side: Side) -> None:
        super().__init__(f"Change the {DISPLAY_NAMES[side]} reviewer")
        self._settings, self._side = settings, side
        self._current = settings.get_agent_settings(side)
        self._program = self._current.program
        installed_programs = (program for program, backend in BACKENDS.items() if backend.find_executable())
        self._programs = list(installed_programs) if side == LOCAL else []
        names = ("model", "effort") if side == LOCAL else ("model", "effort", "profile")
        self._inputs = {name: Input(getattr(self._current, name), "default", id=name, compact=True) for name in names}
        self._program_view = LineView(id="programs")
        self._message_view = Static(Content.styled(_DESCRIPTION, "$muted"), id="message")

    def compose_body(self) -> ComposeResult:
        if self._programs:
            yield Horizontal(Label("Program"), self._program_view)
        for name, field in self._inputs.items():
            field.cursor_blink = False
            yield Horizontal(Label(name.capitalize()), field)
        yield self._message_view

    def on_mount(self) -> None:
        self.set_focus(self._inputs["model"])
        self._program_view.set_renderer(self._render_programs)
        program_buttons = [create_button("ctrl+n", "Next program", "select_next_program")] if self._programs else []
        submit_button = create_button("ctrl+s", "Change and retry", "submit")
        self.set_buttons([submit_button, *program_buttons, create_button("Esc", "Cancel", "close")])

    def action_select_next_program(self) -> None:
        if self._programs:
            index = self._programs.index(self._program) + 1 if self._program in self._programs else 0
            self.action_select_program(index % len(self._programs))

    def action_select_program(self, index: int) -> None:
        if self._programs[index] == self._program:
            return
        self._program = self._programs[index]
        for name, field in self._inputs.items():
            field.value = (getattr(self._current, name) or "") if self._program == self._current.program else ""
        self._program_view.set_renderer(self._render_programs)

    def action_submit(self) -> None:
        try:
            agents = resolve_changed_agents(self._settings, self._create_overrides())
        except InvalidInputError as error:
            self._message_view.update(Content.styled(str(error), "$error"))
            return
        self.dismiss_if_active(Resumed(agents=agents))

    def _create_overrides(self) -> SettingsOverrides:
        values = {name: field.value.strip() for name, field in self._inputs.items()}
        if self._side == LOCAL:
            return SettingsOverrides(local=self._program, local_model=values["model"], local_effort=values["effort"])
        return SettingsOverrides(model=values["model"], effort=values["effort"], profile=values["profile"])

    def _render_programs(self, width: int) -> list[Content]:
        radio_buttons = []
        for index, program in enumerate(self._programs):
            symbol, style = ("●", "bold $primary") if program == self._program else ("○", "$muted")
            label = Content.styled(f"{symbol} {get_display_name(program)}", style)
            radio_buttons.append(add_click_action(label, f"select_program({index})"))
        return wrap_items(radio_buttons, width)

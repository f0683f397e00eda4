"""The list of the `path:line` references in the selected item."""

from collections.abc import Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList

from codex_review.tui.dialogs.base import CLOSE_BUTTON, Dialog
from codex_review.tui.documents.references import Reference
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.hints import create_button


class ReferencesDialog(Dialog[Reference]):
    """Dismisses with the selected reference."""

    CSS_PATH = get_stylesheet_path("references")
    BINDINGS: ClassVar[list[BindingType]] = [Binding("j", "next"), Binding("k", "previous")]

    def __init__(self, references: Sequence[Reference]) -> None:
        super().__init__("References")
        self._references = references
        self._option_list = OptionList(*(Content(f"{path}:{line}") for path, line in references))

    def compose_body(self) -> ComposeResult:
        yield self._option_list

    def on_mount(self) -> None:
        self.set_buttons([create_button("Enter", "Open", "open"), CLOSE_BUTTON])
        self._option_list.focus()

    def on_option_list_option_selected(self, message: OptionList.OptionSelected) -> None:
        self.dismiss_if_active(self._references[message.option_index])

    def action_open(self) -> None:
        self._option_list.action_select()

    def action_next(self) -> None:
        self._option_list.action_cursor_down()

    def action_previous(self) -> None:
        self._option_list.action_cursor_up()

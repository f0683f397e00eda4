"""A yes/no question at the bottom of the screen."""

from collections.abc import Callable
from typing import Any, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from codex_review.tui.dialogs.base import Dialog
from codex_review.tui.documents.blocks import create_paragraph, render_block
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.hints import create_button, wrap_items

_MAX_QUESTION_LINE_COUNT = 8


class ConfirmDialog(Dialog[bool]):
    """Dismisses with True on y, and with None on n or Esc."""

    CSS_PATH = get_stylesheet_path("confirm")
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y,Y", "accept"), Binding("n,N", "close")]

    def __init__(self, question: str, accept_label: str, decline_label: str) -> None:
        super().__init__("")
        self.question = question
        self._buttons = [create_button("y", accept_label, "accept"), create_button("n", decline_label, "close")]

    def compose_body(self) -> ComposeResult:
        return ()

    def on_mount(self) -> None:
        self.button_bar.set_renderer(self._render_question)

    def action_accept(self) -> None:
        self.dismiss_if_active(True)

    def _render_question(self, width: int) -> list[Content]:
        """Return the wrapped question, with the buttons on its last line if they fit."""
        *lines, last_line = render_block(create_paragraph(self.question, "bold"), width, _MAX_QUESTION_LINE_COUNT)
        return lines + wrap_items([last_line, Content(" ").join(self._buttons)], width)


def request_confirmation(
    app: App[Any], question: str, accept_label: str, decline_label: str, on_accept: Callable[[], object]
) -> None:
    """Open a ConfirmDialog, and call `on_accept` if the user accepts."""

    def handle_answer(is_accepted: bool | None) -> None:
        if is_accepted:
            on_accept()

    app.push_screen(ConfirmDialog(question, accept_label, decline_label), handle_answer)

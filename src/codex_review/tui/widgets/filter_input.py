"""The input field for the list filter."""

from dataclasses import dataclass
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widgets import Input

from codex_review.text import replace_control_characters

_PLACEHOLDER = "Filter by id, title, path, severity or state. Enter applies, Esc clears."


class FilterInput(Input):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "clear_filter")]

    @dataclass
    class TextChanged(Message):
        """The filter is now `text`, which contains no control characters."""

        text: str

    class Closed(Message):
        """The user submitted, cleared or left the field."""

    def __init__(self, text: str) -> None:
        super().__init__(text, _PLACEHOLDER, compact=True)
        self.cursor_blink = False

    def on_input_changed(self) -> None:
        self.post_message(self.TextChanged(replace_control_characters(self.value)))

    def on_input_submitted(self) -> None:
        self.post_message(self.Closed())

    def on_input_blurred(self) -> None:
        if self.app.app_focus and self.screen.is_active:
            self.post_message(self.Closed())

    def action_clear_filter(self) -> None:
        self.post_message(self.TextChanged(""))
        self.post_message(self.Closed())

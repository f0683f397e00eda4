"""Dialogs with a text area. Enter inserts a newline, and ctrl+s submits.

Open them from a priority binding and await `push_screen`, so that the next keys typed reach the text area.
"""

from collections.abc import Sequence
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import TextArea

from codex_review.debate.events import Decision, Ruled
from codex_review.debate.findings import Finding
from codex_review.debate.types import SEVERITIES
from codex_review.tui.dialogs.base import Dialog
from codex_review.tui.dialogs.drafts import get_draft_store
from codex_review.tui.documents.blocks import create_paragraph, render_block
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.hints import create_button
from codex_review.tui.widgets.line_view import LineView, add_click_action

_MAX_DESCRIPTION_LINE_COUNT = 5


class TextAreaDialog[Result](Dialog[Result]):
    """The base class. It dismisses with the result of `create_result`, which a subclass implements."""

    CSS_PATH = get_stylesheet_path("text_input")
    # Not a priority binding, which would be handled before the characters typed just ahead of it.
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "submit")]
    is_text_required = True

    def __init__(self, title: str, description: str, submit_label: str, initial_text: str = "") -> None:
        super().__init__(title)
        self.buttons = [create_button("ctrl+s", submit_label, "submit"), create_button("Esc", "Cancel", "close")]
        self.text_area = TextArea(initial_text, highlight_cursor_line=False)
        self.text_area.cursor_blink = False
        self.draft_key = title
        self._description = create_paragraph(description, "$muted")

    def compose_body(self) -> ComposeResult:
        yield LineView(id="description")
        yield self.text_area

    def on_mount(self) -> None:
        description_view = self.query_one("#description", LineView)
        description_view.set_renderer(lambda width: render_block(self._description, width, _MAX_DESCRIPTION_LINE_COUNT))
        self.text_area.text = get_draft_store(self.app).texts.pop(self.draft_key, self.text_area.text)
        self.text_area.move_cursor(self.text_area.document.end)
        self.set_focus(self.text_area)
        self.update_buttons()

    def update_buttons(self) -> None:
        self.set_buttons(self.buttons)

    def action_close(self) -> None:
        get_draft_store(self.app).texts[self.draft_key] = self.text_area.text
        super().action_close()

    def action_submit(self) -> None:
        text = self.text_area.text.strip()
        if self.is_text_required and not text:
            self.notify("The text must not be empty.", severity="warning")
            return
        get_draft_store(self.app).submitted_keys[text] = self.draft_key
        self.dismiss_if_active(self.create_result(text))

    def create_result(self, text: str) -> Result:
        raise NotImplementedError


class TextInputDialog(TextAreaDialog[str]):
    """Dismisses with the stripped text, which is never empty."""

    def create_result(self, text: str) -> str:
        return text


class OptionDialog[Result: Decision](TextAreaDialog[Result]):
    """Dismisses with the option that Tab selects, with its field `text_field` set to the text."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "cycle_option(1)", priority=True),
        Binding("shift+tab", "cycle_option(-1)", priority=True),
    ]
    text_field = "text"

    def __init__(
        self,
        title: str,
        description: str,
        submit_label: str,
        options: Sequence[tuple[str, Result]],
        option_index: int = 0,
    ) -> None:
        super().__init__(title, description, submit_label)
        self._options = options
        self._option_index = option_index

    def update_buttons(self) -> None:
        if len(self._options) == 1:
            super().update_buttons()
            return
        radio_buttons = []
        for index, (label, _) in enumerate(self._options):
            symbol, style = ("●", "bold $primary") if index == self._option_index else ("○", "$muted")
            radio_button = Content.styled(f"{symbol} {label} ", style)
            radio_buttons.append(add_click_action(radio_button, f"select_option({index})"))
        self.set_buttons(
            radio_buttons, [Content()], [create_button("Tab", "Next option", "cycle_option(1)"), *self.buttons]
        )

    def action_cycle_option(self, direction: int) -> None:
        self.action_select_option((self._option_index + direction) % len(self._options))

    def action_select_option(self, index: int) -> None:
        self._option_index = index
        self.update_buttons()

    def create_result(self, text: str) -> Result:
        _, decision = self._options[self._option_index]
        return cast(Result, decision.model_copy(update={self.text_field: text}))


class FindingRulingDialog(OptionDialog[Ruled]):
    """Dismisses with a ruling on a finding: a severity, a dismissal or "fixed". The text is its optional reason."""

    is_text_required = False
    text_field = "reason"

    def __init__(self, finding: Finding) -> None:
        description = "Uphold the finding at a severity, or close it. Both agents receive your optional reason."
        options, ruling = _create_ruling_options(finding), finding.ruling
        current_values = (ruling.severity, ruling.is_fixed) if ruling else (finding.severity, False)
        option_index = [(option.severity, option.is_fixed) for _, option in options].index(current_values)
        super().__init__(f"Your ruling on {finding.id}", description, "Rule", options, option_index)


def _create_ruling_options(finding: Finding) -> list[tuple[str, Ruled]]:
    """Return each possible ruling with its label. Only a finding that a recheck inherited can be ruled fixed."""
    options: list[tuple[str, Ruled]] = [(severity, Ruled(id=finding.id, severity=severity)) for severity in SEVERITIES]
    if finding.is_inherited:
        options.append(("fixed", Ruled(id=finding.id, severity=None, is_fixed=True)))
    return [*options, ("dismiss", Ruled(id=finding.id, severity=None))]

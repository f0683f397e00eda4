"""The base classes of the dialogs. Buttons are not focusable, so Enter never submits a dialog."""

__lazy_modules__ = ["codex_review.debate.events", "codex_review.debate.state"]

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen

from codex_review.debate.events import Decision
from codex_review.debate.state import ReviewState
from codex_review.tui.labels import join_labels
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.hints import create_button, wrap_items
from codex_review.tui.widgets.line_view import LineView

CLOSE_BUTTON = create_button("Esc", "Close", "close", "$muted")


class Dialog[Result](ModalScreen[Result]):
    """A frame with a title, a body and a button bar. Closing it dismisses it with None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "close")]
    VERTICAL_BREAKPOINTS = [(0, "-dense"), (38, "-spacious")]  # noqa: RUF012

    def __init__(self, title: str) -> None:
        super().__init__(classes="dialog")
        self.frame = Container(id="frame")
        self.frame.border_title = Content(title)
        self.button_bar = LineView(id="buttons")

    def on_compose(self) -> None:
        self.app.clear_notifications()

    def compose(self) -> ComposeResult:
        with self.frame:
            yield from self.compose_body()
            yield self.button_bar

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def set_buttons(self, *rows: list[Content]) -> None:
        """Replace the content of the button bar. Each of `rows` starts a new line."""
        self.button_bar.set_renderer(lambda width: [line for row in rows for line in wrap_items(row, width, " ")])

    def dismiss_if_active(self, result: Result | None = None) -> None:
        """Dismiss only the topmost dialog, because `dismiss` pops whichever screen is on top."""
        if self.is_active:
            self.dismiss(result)

    def on_key(self, event: events.Key) -> None:
        bindings, uppercase_key = self.active_bindings, event.key.upper()
        if event.key not in bindings and uppercase_key in bindings:
            self.notify(f"This action requires an uppercase key: Shift+{uppercase_key}.")

    def action_close(self) -> None:
        self.dismiss_if_active()


class DecisionDialog(Dialog[None]):
    """A dialog that is updated as the review changes, and posts each of the user's decisions to the app."""

    class Submitted(Message):
        """The user has made `decision`. This is not a dismiss result, because one dialog can submit several."""

        def __init__(self, decision: Decision) -> None:
            super().__init__()
            self.decision = decision

    def __init__(self, title: str, view_model: ViewModel) -> None:
        super().__init__(title)
        self.view_model = view_model

    @property
    def state(self) -> ReviewState:
        assert self.view_model.state
        return self.view_model.state

    def on_mount(self) -> None:
        if self.state.start.settings.is_demo:  # the dialog can cover the same label in the header
            self.frame.border_subtitle = join_labels(("scripted agents", "$warning"), self.frame.border_subtitle or "")
        self.update_content()

    def set_view_model(self, view_model: ViewModel) -> None:
        self.view_model = view_model
        if self.is_mounted:
            self.update_content()

    def update_content(self) -> None:
        raise NotImplementedError

    def submit_decision(self, decision: Decision, should_close: bool = True) -> None:
        if reason := self.view_model.read_only_reason:
            self.notify(reason, severity="warning")
            return
        # Posted directly to the app, because a message does not bubble from a screen that has been removed.
        self.app.post_message(self.Submitted(decision))
        if should_close:
            self.action_close()

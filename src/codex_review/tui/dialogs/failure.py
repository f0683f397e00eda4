"""The dialog for a failed turn: its cause, the remedy, and the end of the agent's stderr."""

import time
from collections.abc import Callable, Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from codex_review.debate.events import Resumed
from codex_review.debate.retry_time import get_reset_timestamp
from codex_review.debate.types import CODEX, DISPLAY_NAMES, LOCAL, Side
from codex_review.debate.verdict import format_failure
from codex_review.report.countdown import format_countdown, format_local_time
from codex_review.tui.dialogs.base import CLOSE_BUTTON, DecisionDialog
from codex_review.tui.dialogs.reviewer import ReviewerDialog
from codex_review.tui.documents.blocks import BLANK_LINE, Block, create_paragraph
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.hints import create_button
from codex_review.tui.widgets.line_view import LineView
from codex_review.tui.widgets.text_view import TextView

_CHANGE_KEYS: dict[Side, str] = {LOCAL: "L", CODEX: "C"}


class FailureDialog(DecisionDialog):
    CSS_PATH = get_stylesheet_path("failure")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("T", "retry"),
        Binding("W", "toggle_wait"),
        *(Binding(key, f"change_reviewer({side!r})") for side, key in _CHANGE_KEYS.items()),
    ]

    def __init__(self, view_model: ViewModel, request_wait: Callable[[bool], None]) -> None:
        super().__init__("Request failed", view_model)
        self._request_wait = request_wait
        self._failures_view = TextView()
        self._countdown_view = LineView(id="countdown")
        self._stderr_view = TextView(classes="box", auto_scroll=True)
        self._stderr_view.border_title = "Agent stderr (last lines)"

    def compose_body(self) -> ComposeResult:
        yield self._failures_view
        yield self._stderr_view
        yield self._countdown_view

    def on_mount(self) -> None:
        self.set_interval(1, self._update_countdown)

    def on_screen_resume(self) -> None:
        self._close_if_resolved()

    def update_content(self) -> None:
        self._close_if_resolved()
        self._update_countdown()
        failures = self.state.failures.values()
        stderr_blocks = [create_paragraph(failure.stderr, "$muted") for failure in failures if failure.stderr]
        self._failures_view.set_document(self._render_failures)
        self._stderr_view.set_document(lambda: stderr_blocks)
        self._stderr_view.display = bool(stderr_blocks)
        self.set_buttons([*self._create_buttons(), CLOSE_BUTTON])

    def action_retry(self) -> None:
        self.submit_decision(Resumed())

    def action_toggle_wait(self) -> None:
        if reason := self.view_model.read_only_reason:
            self.notify(reason, severity="warning")
        elif get_reset_timestamp(self.state) is None:
            self.notify("Cannot wait: the failure has no reset time.", severity="warning")
        else:
            self._request_wait(self.view_model.retry_timestamp is None)

    async def action_change_reviewer(self, side: Side) -> None:
        if reason := self.view_model.read_only_reason:
            self.notify(reason, severity="warning")
        elif side in self._list_changeable_sides():
            await self.app.push_screen(ReviewerDialog(self.state.start.settings, side), self._submit_change)

    def _submit_change(self, decision: Resumed | None) -> None:
        if decision:
            self.submit_decision(decision)

    def _close_if_resolved(self) -> None:
        if not self.state.failures:
            self.action_close()

    def _list_changeable_sides(self) -> list[Side]:
        return list(self.state.failures) if self.view_model.has_project else []

    def _create_buttons(self) -> Iterator[Content]:
        if self.view_model.read_only_reason:
            return
        yield create_button("T", "Retry", "retry")
        if get_reset_timestamp(self.state) is not None:
            yield create_button(
                "W", "Wait" if self.view_model.retry_timestamp is None else "Cancel wait", "toggle_wait"
            )
        for side in self._list_changeable_sides():
            yield create_button(_CHANGE_KEYS[side], f"Change {DISPLAY_NAMES[side]}", f"change_reviewer({side!r})")

    def _update_countdown(self) -> None:
        lines = []
        if (retry_timestamp := self.view_model.retry_timestamp) is not None:
            lines.append(Content.styled(format_countdown(retry_timestamp, time.time()), "bold $warning"))
        elif (reset_timestamp := get_reset_timestamp(self.state)) is not None:
            lines.append(Content(f"The limit resets at {format_local_time(reset_timestamp)}."))
        self._countdown_view.display = bool(lines)
        self._countdown_view.set_renderer(lambda _width: lines)

    def _render_failures(self) -> Iterator[Block]:
        for side, failure in self.state.failures.items():
            yield create_paragraph(f"✗ {format_failure(side, failure.cause)}", "bold $error")
            if failure.remedy:
                yield create_paragraph(failure.remedy)
                yield BLANK_LINE
        yield create_paragraph("No verdict yet. Completed turns are saved, so you can quit and resume later.", "$muted")

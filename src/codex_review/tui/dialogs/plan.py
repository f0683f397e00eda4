"""The dialog that shows the original and the updated plan, for the user to approve, reject or request changes."""

from collections.abc import Iterator
from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from codex_review.debate.events import PlanDecided
from codex_review.debate.types import PLAN_ID
from codex_review.tui.dialogs.base import CLOSE_BUTTON, DecisionDialog
from codex_review.tui.dialogs.text_input import TextInputDialog
from codex_review.tui.documents.blocks import BLANK_LINE, Block, create_heading, create_paragraph
from codex_review.tui.documents.contract import render_contract
from codex_review.tui.documents.markdown import parse_agent_text
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.hints import create_button
from codex_review.tui.widgets.text_view import TextView


class PlanDialog(DecisionDialog):
    CSS_PATH = get_stylesheet_path("plan")
    AUTO_FOCUS = "#updated"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("A", "submit_verdict('approved')"),
        Binding("X", "submit_verdict('rejected')"),
        Binding("W", "request_changes", priority=True),
    ]

    def __init__(self, view_model: ViewModel) -> None:
        super().__init__("Plan", view_model)
        self._original_view = TextView(id="original", classes="box")
        self._original_view.border_title = "Original"
        self._updated_view = TextView(id="updated", classes="box")
        self._updated_view.border_title = "Updated"

    @property
    def _can_submit(self) -> bool:
        return self.state.is_decision_allowed("plan_decided") and not self.view_model.read_only_reason

    def compose_body(self) -> ComposeResult:
        yield Horizontal(self._original_view, self._updated_view)

    def update_content(self) -> None:
        self._original_view.set_document(lambda: parse_agent_text(self.state.start.plan))
        self._updated_view.set_document(self._render_updated_plan)
        decision_buttons = [
            create_button("A", "Approve", "submit_verdict('approved')", "$success"),
            create_button("X", "Reject", "submit_verdict('rejected')", "$error"),
            create_button("W", "Request changes", "request_changes"),
        ]
        self.set_buttons([*decision_buttons, CLOSE_BUTTON] if self._can_submit else [CLOSE_BUTTON])

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._can_submit or action not in ("submit_verdict", "request_changes")

    def action_submit_verdict(self, verdict: Literal["approved", "rejected"]) -> None:
        self.submit_decision(PlanDecided(verdict=verdict))

    async def action_request_changes(self) -> None:
        dialog = TextInputDialog("Request changes", "Both agents review the plan again with your request.", "Send")
        await self.app.push_screen(dialog, self._submit_change_request)

    def _submit_change_request(self, text: str | None) -> None:
        if text:
            self.submit_decision(PlanDecided(verdict="changes", text=text))

    def _render_updated_plan(self) -> Iterator[Block]:
        if not self.state.plan_steps:
            yield create_paragraph("The local agent updates the plan once the findings are settled.", "italic $muted")
        for step_number, step in enumerate(self.state.contracts.values()):
            if step.id != PLAN_ID:
                yield BLANK_LINE
                yield create_heading(f"Step {step_number}", (f" {step.id}", "not bold $muted"))
            yield from render_contract(self.state, step)

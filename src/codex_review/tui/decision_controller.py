"""Opens the dialogs for the user's actions, and for the decisions that the review requires."""

__lazy_modules__ = [
    "codex_review.report.brief",
    "codex_review.debate.contracts",
    "codex_review.debate.decisions",
    "codex_review.debate.events",
    "codex_review.debate.findings",
    "codex_review.debate.state",
    "codex_review.debate.verdict",
    "codex_review.tui.dialogs.base",
    "codex_review.tui.dialogs.confirm",
    "codex_review.tui.dialogs.deadlock",
    "codex_review.tui.dialogs.drafts",
    "codex_review.tui.dialogs.failure",
    "codex_review.tui.dialogs.implement",
    "codex_review.tui.dialogs.participation",
    "codex_review.tui.dialogs.plan",
    "codex_review.tui.dialogs.ruling",
]

from collections.abc import Callable
from functools import partial
from typing import Literal

from codex_review.debate.contracts import Contract
from codex_review.debate.decisions import can_undo_ruling, has_final_ruling
from codex_review.debate.events import Decision, Reopened
from codex_review.debate.findings import Finding
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.verdict import format_reuse_notice
from codex_review.engine.exit_action import ExitAction
from codex_review.engine.session import Question
from codex_review.report.brief import get_optional_findings
from codex_review.tui.base_screen import BaseScreen
from codex_review.tui.dialogs.base import DecisionDialog
from codex_review.tui.dialogs.confirm import ConfirmDialog, request_confirmation
from codex_review.tui.dialogs.deadlock import DeadlockDialog
from codex_review.tui.dialogs.drafts import get_draft_store
from codex_review.tui.dialogs.failure import FailureDialog
from codex_review.tui.dialogs.implement import ImplementDialog
from codex_review.tui.dialogs.participation import DismissalDialog, FindingDialog, NoteDialog
from codex_review.tui.dialogs.plan import PlanDialog
from codex_review.tui.dialogs.ruling import RulingDialog, create_undo_event
from codex_review.tui.takeover_controller import TakeoverController
from codex_review.tui.view_model import ViewModel

type PendingDecision = Question | int | Literal["stalled"]
"""The worker's question, the sequence number of the event that requires a decision, or a stalled dispute."""


class DecisionController:
    def __init__(self, screen: BaseScreen) -> None:
        self.screen = screen
        self.session = screen.session
        self.takeover = TakeoverController(screen)
        self._last_notified: PendingDecision | None = None
        self._last_opened: PendingDecision | None = None
        self._dialog_view_model: ViewModel | None = None
        self._is_reuse_announced = False

    def check_pending_decision(self, is_typing: bool) -> None:
        """Ring the bell once for each pending decision, and open its dialog once.

        The dialog is deferred while `is_typing` is true or another dialog is open. A stalled dispute only rings.
        """
        app = self.screen.app
        while self.session.rejected_decisions:
            decision, message = self.session.rejected_decisions.popleft()
            is_restored = get_draft_store(app).restore_text(decision)
            self._show_warning(f"{message} Your text is kept in the dialog." if is_restored else message)
        self._announce_reuse()
        self.takeover.check_takeover_result()
        self._update_open_dialogs()
        if not self.screen.view_model.is_latest:
            return
        pending = self._get_pending_decision()
        if pending and pending != self._last_notified:
            app.bell()
        self._last_notified = pending
        if isinstance(self._last_opened, Question) and pending is not self._last_opened:
            self._last_opened = None  # the next takeover can ask an equal question
        if pending in (None, "stalled", self._last_opened) or is_typing or app.screen.is_modal:
            return
        self._last_opened = pending
        if isinstance(pending, Question):
            self._open_worker_question(pending)
        else:
            self.open_pending_decision()

    def open_pending_decision(self) -> None:
        """Open the dialog of the pending decision. If there is none, reopen a review that ended unresolved."""
        app, view_model = self.screen.app, self.screen.view_model
        state = view_model.state
        if state and state.failures:
            app.push_screen(self._create_failure_dialog())
        elif state and state.phase is ReviewPhase.PAUSED:
            app.push_screen(DeadlockDialog(view_model))
        elif state and state.is_stalled:
            app.push_screen(RulingDialog(view_model, state.debated_findings[0]))
        elif state and _is_plan_verdict_pending(state):
            self.open_plan_dialog()
        elif not state or not state.is_decision_allowed("reopened"):
            self._show_warning("No decision is pending.")
        elif self._get_writable_state(retry=self.open_pending_decision):
            self.session.submit_decision(Reopened())

    def rule_on_selection(self) -> None:
        if (state := self._get_writable_state(retry=self.rule_on_selection)) is None:
            return
        app, view_model = self.screen.app, self.screen.view_model
        if (item := self._get_selected_item()) is None:
            self._show_warning("Select a finding or a contract first.")
        elif state.phase is ReviewPhase.PAUSED and item in (*state.debated_findings, *state.contracts_at_round_limit):
            app.push_screen(self._create_failure_dialog() if state.failures else DeadlockDialog(view_model, item.id))
        else:
            app.push_screen(RulingDialog(view_model, item))

    def get_undoable_item(self, state: ReviewState) -> Finding | Contract | None:
        """Return the selected finding or contract whose ruling can be undone. The selected pane's item is preferred."""
        items = (self._get_selected_item(), *self.screen.view_model.get_finding_and_contract(self.screen.selected_id))
        return next((item for item in items if item and item.ruling and can_undo_ruling(state, item)), None)

    def undo_ruling(self) -> None:
        # An undo that is not possible is submitted too, so that the reducer reports the reason.
        state = self._get_writable_state(retry=self.undo_ruling)
        if state and (item := self.get_undoable_item(state) or self._get_selected_item()):
            self.session.submit_decision(create_undo_event(item))

    async def open_finding_dialog(
        self, path: str, line: int, is_removed_line: bool = False, line_text: str = ""
    ) -> None:
        """`line_text` is the content of the cited line, which the dialog displays."""
        if (state := self._get_state_for_input()) is None:
            return
        if state.is_decision_allowed("finding_added"):
            await self._open_input_dialog(FindingDialog(path, line, is_removed_line, line_text))
        else:
            self._show_warning("A plan review has no lines of code to add a finding to. Press n to send a note.")

    async def open_question_dialog(self, finding_id: str | None) -> None:
        """Open the dialog for a question about `finding_id`, or for a general note if that is not a finding."""
        if (state := self._get_state_for_input()) is None:
            return
        finding = state.get_finding(finding_id or "")
        dialog = NoteDialog(state, finding)
        has_draft = get_draft_store(self.screen.app).texts.get(dialog.draft_key)
        if finding or has_draft or state.is_decision_allowed("noted"):
            await self._open_input_dialog(dialog)
        else:
            self._show_warning("Cannot send a note: the debate is concluded.")

    async def open_dismissal_dialog(self, finding_id: str | None) -> None:
        if (state := self._get_state_for_input()) is None:
            return
        if (finding := state.get_finding(finding_id or "")) is None:
            self._show_warning("Select a finding first.")
        elif has_final_ruling(state, finding):
            self._show_warning(f"The ruling on {finding.id} is final: it was already sent to an agent.")
        else:
            await self._open_input_dialog(DismissalDialog(finding))

    def open_plan_dialog(self) -> None:
        view_model = self.screen.view_model
        if view_model.state and view_model.state.is_plan:
            self.screen.app.push_screen(PlanDialog(view_model))
        else:
            self._show_warning("This is not a plan review.")

    def get_implement_error(self) -> str:
        """Return the reason why contracts cannot be implemented, or an empty string if they can."""
        state = self.screen.view_model.state
        if not state or state.phase is not ReviewPhase.FINISHED or not self.screen.view_model.has_project:
            return "Implementing requires a finished review, not a demo or a replay."
        if state.plan_verdict == "rejected":
            return "The plan was rejected."
        has_items = state.settled_contracts or get_optional_findings(state)
        return "" if has_items else "There is no agreed contract to implement."

    def open_implement_dialog(self) -> None:
        if error := self.get_implement_error():
            self._show_warning(error)
        elif state := self.screen.view_model.state:
            self.screen.app.push_screen(ImplementDialog(state), self._exit_to_implement)

    def get_recheck_error(self) -> str:
        """Return the reason why a recheck cannot be started, or an empty string if it can."""
        state = self.screen.view_model.state
        if (
            not state
            or state.phase is not ReviewPhase.FINISHED
            or state.is_plan
            or not self.screen.view_model.has_project
        ):
            return "A recheck requires a finished code review, not a demo or a replay."
        return "" if state.has_findings_to_recheck else "There is no agreed finding to recheck."

    def confirm_recheck(self) -> None:
        if error := self.get_recheck_error():
            self._show_warning(error)
            return
        app = self.screen.app
        question = "Have you made the fixes? A recheck closes this review and starts a new one that verifies them."
        request_confirmation(app, question, "Recheck", "Cancel", on_accept=lambda: app.exit(ExitAction(recheck=True)))

    def _create_failure_dialog(self) -> FailureDialog:
        return FailureDialog(self.screen.view_model, self.session.request_wait)

    def _announce_reuse(self) -> None:
        session, state = self.session, self.session.state
        is_new_event = session.kind == "live" and len(session.state_history) > session.resumed_state_count
        if state and state.event.type == "reused" and is_new_event and not self._is_reuse_announced:
            self._is_reuse_announced = True
            self.screen.app.notify(format_reuse_notice(state), timeout=15)

    def _update_open_dialogs(self) -> None:
        view_model = self.screen.view_model
        if view_model is not self._dialog_view_model:
            self._dialog_view_model = view_model
            for dialog in self.screen.app.screen_stack[1:]:
                if isinstance(dialog, DecisionDialog):
                    dialog.set_view_model(view_model)

    def _get_state_for_input(self) -> ReviewState | None:
        """Return the displayed state if the view is writable or can be taken over. Otherwise, show the reason."""
        view_model = self.screen.view_model
        if view_model.read_only_reason and (error := self.takeover.get_takeover_error()):
            self._show_warning(error)
            return None
        return view_model.state

    def _get_writable_state(self, retry: Callable[[], None]) -> ReviewState | None:
        """Return the displayed state if the view is writable. Otherwise, offer a takeover that calls `retry`."""
        state = self._get_state_for_input()
        if state and self.screen.view_model.read_only_reason:
            self.takeover.offer_takeover(retry)
            return None
        return state

    async def _open_input_dialog(self, dialog: FindingDialog | NoteDialog | DismissalDialog) -> None:
        await self.screen.app.push_screen(dialog, self._submit_input)

    def _submit_input(self, decision: Decision | None) -> None:
        """A takeover is offered after the dialog, so that fast typing cannot answer the confirmation."""
        if decision is None:
            return
        submit_decision = partial(self.session.submit_decision, decision)
        if self.session.kind == "show":
            self.takeover.offer_takeover(
                submit_decision, partial(get_draft_store(self.screen.app).restore_text, decision)
            )
        else:
            submit_decision()

    def _get_selected_item(self) -> Finding | Contract | None:
        finding, contract = self.screen.view_model.get_finding_and_contract(self.screen.selected_id)
        if self.screen.selection_pane is self.screen.contracts:
            return contract or finding
        return finding or contract

    def _get_pending_decision(self) -> PendingDecision | None:
        if question := self.session.question:
            return question
        view_model = self.screen.view_model
        state = view_model.state
        if not state or view_model.read_only_reason or view_model.is_halted:
            return None
        if state.failures:
            return self._find_last_sequence_number(state, "turn_failed")
        if state.phase is ReviewPhase.PAUSED:
            return self._find_last_sequence_number(state, "paused", "reopened")
        if _is_plan_verdict_pending(state):
            return self._find_last_sequence_number(state, "finished")
        return "stalled" if state.is_stalled else None

    def _find_last_sequence_number(self, state: ReviewState, *event_types: str) -> int:
        """Return the sequence number of the last event up to `state` whose type is in `event_types`, or else 1."""
        for previous_state in reversed(self.session.state_history):
            if previous_state.sequence_number <= state.sequence_number and previous_state.event.type in event_types:
                return previous_state.sequence_number
        return 1

    def _open_worker_question(self, question: Question) -> None:
        dialog = ConfirmDialog(question.text, question.accept_label, question.decline_label)
        self.screen.app.push_screen(dialog, lambda is_accepted: self.session.answer_question(bool(is_accepted)))

    def _exit_to_implement(self, contract_ids: tuple[str, ...] | None) -> None:
        if contract_ids:
            self.screen.app.exit(ExitAction(implement=contract_ids))

    def _show_warning(self, message: str) -> None:
        self.screen.app.notify(message, severity="warning", markup=False)


def _is_plan_verdict_pending(state: ReviewState) -> bool:
    return state.is_decision_allowed("plan_decided") and not state.plan_verdict

"""The dialog for a review paused at a round limit: rule on the open items, then add rounds or finish."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from codex_review.debate.decisions import can_undo_ruling
from codex_review.debate.events import Concluded, Continued, Decision
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.scheduler import get_pending_reasons
from codex_review.debate.state import ReviewState
from codex_review.debate.types import get_id_sort_key
from codex_review.text import format_count
from codex_review.tui.dialogs.base import CLOSE_BUTTON
from codex_review.tui.dialogs.ruling import RulingDialog, RulingItem, render_item_line
from codex_review.tui.documents.blocks import Block, render_block
from codex_review.tui.panes.banner import format_pending_reasons, format_progress
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.hints import create_button
from codex_review.tui.widgets.virtual_list import ListItem, ListSelection, VirtualList

_MAX_SUMMARY_BLOCK_LINE_COUNT = 2


class DeadlockDialog(RulingDialog):
    CSS_PATH = [get_stylesheet_path("ruling"), get_stylesheet_path("deadlock")]  # type: ignore[assignment]  # noqa: RUF012
    AUTO_FOCUS = "#items"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("M", "add_rounds"), Binding("F", "finish")]

    def __init__(self, view_model: ViewModel, selected_id: str | None = None) -> None:
        super().__init__(view_model, None)
        self._item_list = VirtualList(self._handle_list_selection, id="items")
        self._selected_id = selected_id

    def compose_body(self) -> ComposeResult:
        yield self.summary
        yield self._item_list
        yield from self.compose_item_views()

    def update_content(self) -> None:
        state = self.state
        if state.phase is not ReviewPhase.PAUSED:
            self.action_close()
            return
        items = {item.id: item for item in _get_deadlock_items(state)}
        self.item = items.get(self._selected_id or "") or next(iter(items.values()), None)
        self._item_list.set_items([ListItem(item.id, partial(_render_row, state, item)) for item in items.values()])
        self._item_list.highlight_key(self.item.id if self.item else None)
        self.frame.border_title = Content(f"Deadlock after {format_count(state.round, 'round')}")
        self._update_summary()
        self.update_item_views()
        spacer_row = [Content()] if self.has_class("-spacious") else []
        self.set_buttons(self.get_item_buttons(), spacer_row, self._get_review_buttons())

    def on_resize(self) -> None:
        self.call_after_refresh(self.update_content)

    def submit_ruling(self, ruling: Decision) -> None:
        self.submit_decision(ruling, should_close=False)
        self.action_skip()

    def action_skip(self) -> None:
        """Select the next item, if there is one."""
        rows, next_index = self._item_list.items, self._item_list.cursor_index + 1
        self._selected_id = rows[next_index].key if next_index < len(rows) else self._item_list.selected_key
        self.update_content()

    def action_add_rounds(self) -> None:
        self.submit_decision(Continued())

    def action_finish(self) -> None:
        self.submit_decision(Concluded())

    def _handle_list_selection(self, selection: ListSelection) -> None:
        self._selected_id = selection.key
        self.update_content()

    def _update_summary(self) -> None:
        blocks = [Block(Content(format_progress(self.state)), Content.styled("Status: ", "$muted"))]
        if pending_reasons := format_pending_reasons(self.state):
            blocks.append(Block(Content.styled(pending_reasons, "$warning")))
        self.summary.set_renderer(
            lambda width: [
                line for block in blocks for line in render_block(block, width, _MAX_SUMMARY_BLOCK_LINE_COUNT)
            ]
        )

    def _get_review_buttons(self) -> list[Content]:
        """Return the buttons that apply to the whole review."""
        if self.view_model.read_only_reason:
            return [CLOSE_BUTTON]
        state, settings = self.state, self.state.start.settings
        findings, contracts = state.debated_findings, state.contracts_at_round_limit
        round_count = settings.contract_rounds if contracts and not findings else settings.max_rounds
        if unresolved_count := len(findings) + len(contracts) or len(get_pending_reasons(state)):
            finish_button = create_button("F", f"Finish, {unresolved_count} unresolved", "finish", "$warning")
        else:
            finish_button = create_button("F", "Finish", "finish", "$success")
        return [create_button("M", format_count(round_count, "more round"), "add_rounds"), finish_button, CLOSE_BUTTON]


def _get_deadlock_items(state: ReviewState) -> list[RulingItem]:
    """Return the open items and those whose ruling can be undone, in an order that rulings do not change."""
    findings = [
        finding
        for finding in state.findings_by_severity
        if finding.requires_debate or (finding.debate_status == "open" and can_undo_ruling(state, finding))
    ]
    finding_ids = {finding.id for finding in findings}
    ids_at_round_limit = {contract.id for contract in state.contracts_at_round_limit}
    contracts = [
        contract
        for contract in state.contracts.values()
        if contract.id in ids_at_round_limit or (contract.id not in finding_ids and can_undo_ruling(state, contract))
    ]
    return [*sorted(findings, key=lambda finding: get_id_sort_key(finding.id)), *contracts]


def _render_row(state: ReviewState, item: RulingItem, width: int, max_line_count: int) -> list[Content]:
    return [render_item_line(state, item, width)]

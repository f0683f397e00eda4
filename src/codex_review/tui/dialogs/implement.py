"""The dialog that selects the contracts for the user's own agent to implement."""

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from codex_review.agents.registry import get_display_name
from codex_review.debate.state import ReviewState
from codex_review.report.brief import get_optional_findings
from codex_review.text import collapse_whitespace, format_count
from codex_review.tui.dialogs.base import Dialog
from codex_review.tui.dialogs.confirm import request_confirmation
from codex_review.tui.documents.blocks import Block
from codex_review.tui.documents.contract import render_contract
from codex_review.tui.documents.finding import render_finding_summary, render_position_history
from codex_review.tui.documents.inline import render_inline_text
from codex_review.tui.labels import format_item_id
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.hints import create_button
from codex_review.tui.widgets.text_view import TextView
from codex_review.tui.widgets.virtual_list import ListItem, ListSelection, VirtualList


class ImplementDialog(Dialog[tuple[str, ...]]):
    """Dismisses with the IDs of the checked items, after a confirmation because the agent can modify files."""

    CSS_PATH = get_stylesheet_path("implement")
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_contract"),
        Binding("a", "toggle_all"),
        Binding("I", "implement"),
    ]

    def __init__(self, state: ReviewState) -> None:
        super().__init__("Implement contracts")
        self._state = state
        self._contracts = {contract.id: contract for contract in state.settled_contracts}
        self._findings = {finding.id: finding for finding in get_optional_findings(state)}
        self._titles = {contract.id: contract.draft.title for contract in self._contracts.values()}
        self._titles |= {finding.id: f"({finding.severity}) {finding.title}" for finding in self._findings.values()}
        self._checked_ids = set(self._contracts)
        self._contract_list = VirtualList(self._handle_list_selection)
        self._contract_view = TextView(classes="box")

    def compose_body(self) -> ComposeResult:
        yield self._contract_list
        yield self._contract_view

    def on_mount(self) -> None:
        self._update_content()
        self._contract_list.select_index(0)

    def action_toggle_contract(self) -> None:
        self._checked_ids ^= {self._contract_list.items[self._contract_list.cursor_index].key}
        self._update_content()

    def action_toggle_all(self) -> None:
        all_ids = set(self._titles)
        self._checked_ids = set() if self._checked_ids == all_ids else all_ids
        self._update_content()

    def action_implement(self) -> None:
        contract_ids = tuple(contract_id for contract_id in self._titles if contract_id in self._checked_ids)
        if not contract_ids:
            self.notify("Select at least one item.", severity="warning")
            return
        agent_name = get_display_name(self._state.start.settings.local.program)
        noun = "contract" if self._checked_ids <= self._contracts.keys() else "item"
        question = f"Start {agent_name} on {format_count(len(contract_ids), noun)}? It can change your files."
        on_accept = partial(self.dismiss_if_active, contract_ids)
        request_confirmation(self.app, question, "Start", "Cancel", on_accept)

    def _handle_list_selection(self, selection: ListSelection) -> None:
        self._contract_view.set_document(partial(self._render_item, selection.key), selection.key)
        if selection.is_double_click:
            self.action_toggle_contract()

    def _update_content(self) -> None:
        self._contract_list.set_items(
            [ListItem(item_id, partial(self._render_row, item_id)) for item_id in self._titles]
        )
        self.set_buttons(
            [
                create_button("Space", "Toggle", "toggle_contract"),
                create_button("a", "All or none", "toggle_all"),
                create_button("I", f"Implement {len(self._checked_ids)}", "implement", "$success"),
                create_button("Esc", "Cancel", "close", "$muted"),
            ]
        )

    def _render_item(self, item_id: str) -> Iterator[Block]:
        if contract := self._contracts.get(item_id):
            yield from render_contract(self._state, contract)
        else:
            yield from render_finding_summary(self._state, self._findings[item_id])
            yield from render_position_history(self._findings[item_id])

    def _render_row(self, item_id: str, width: int, max_line_count: int) -> list[Content]:
        checkbox = ("[✓] ", "$success") if item_id in self._checked_ids else ("[ ] ", "$muted")
        title = render_inline_text(collapse_whitespace(self._titles[item_id][:width]))
        return [Content.assemble(checkbox, format_item_id(item_id), " ", title)]

"""Pane 4: the contracts, or the steps of the updated plan."""

__lazy_modules__ = [
    "codex_review.debate.contracts",
    "codex_review.debate.state",
    "codex_review.tui.documents.blocks",
    "codex_review.tui.documents.inline",
    "codex_review.tui.evidence_labels",
]

from functools import partial

from textual.content import Content

from codex_review.debate.contracts import Contract
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.text import collapse_whitespace
from codex_review.tui import labels
from codex_review.tui.documents.blocks import Block, render_block
from codex_review.tui.documents.inline import render_inline_text
from codex_review.tui.evidence_labels import format_fix_label
from codex_review.tui.panes.list_pane import ListPane, format_pane_title
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.virtual_list import ListItem

_MIN_TITLE_WIDTH = 16


class ContractsPane(ListPane):
    tab_name = "Contracts"

    def get_title(self, state: ReviewState | None) -> Content:
        return format_pane_title(4, "Contracts: steps" if state and state.is_plan else "Contracts")

    def create_items(self, state: ReviewState) -> list[ListItem]:
        indent_width = max(map(len, state.contracts), default=0) + 1
        return [
            ListItem(contract.id, partial(_render_contract_item, state, contract, indent_width))
            for contract in state.contracts.values()
        ]

    def get_placeholder(self, view: ViewModel, state: ReviewState) -> str:
        if not state.start.settings.contracts:
            can_add = state.phase is ReviewPhase.FINISHED and view.has_project and state.are_contracts_skipped
            hint = f"\nTo add them: codex-review resume {state.start.id} --contracts" if can_add else ""
            return f"Skipped with --no-contracts.{hint}"
        if state.is_plan:
            return "The steps of the updated plan appear here after the findings are settled."
        if state.phase is ReviewPhase.FINISHED:
            return "No serious finding was agreed, so there is no contract."
        return "Each agreed serious finding gets a contract here: the fix that both agents agree on."


def _render_contract_item(
    state: ReviewState, contract: Contract, indent_width: int, width: int, max_line_count: int
) -> list[Content]:
    status = labels.format_contract_status(state, contract)
    status_line = Content.assemble(labels.format_item_id(contract.id, indent_width), status)
    fix_label = format_fix_label(state, contract)
    title_width = _MIN_TITLE_WIDTH if max_line_count == 1 else 0
    if status_line.cell_length + fix_label.cell_length + title_width >= width:
        fix_label = format_fix_label(state, contract, abbreviate=True)
    status_line += fix_label.pad_left(1) if fix_label else ""
    title = render_inline_text(collapse_whitespace(contract.draft.title))[: width * max_line_count]
    if finding := state.get_finding(contract.id):
        title = Content.assemble(labels.format_unverified_marker(finding.citation), title)
    if max_line_count == 1:
        return [Content.assemble(status_line, " ", title)]
    return [status_line, *render_block(Block(title, Content(" " * indent_width)), width, max_line_count - 1)]

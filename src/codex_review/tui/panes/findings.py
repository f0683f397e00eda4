"""Panes 1 and 2: the findings of one agent, with the titles and severities that it reported."""

__lazy_modules__ = ["codex_review.debate.findings", "codex_review.debate.state", "codex_review.tui.documents.blocks"]

from functools import partial

from textual.content import Content

from codex_review.debate.findings import Finding, FindingRecord
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CODEX, LOCAL, SEVERITIES, Side, get_id_sort_key
from codex_review.tui import labels
from codex_review.tui.documents.blocks import Block, render_block
from codex_review.tui.panes.finding_cells import format_title_cell
from codex_review.tui.panes.list_pane import ListPane, format_pane_title
from codex_review.tui.view_model import ViewModel, is_first_round
from codex_review.tui.widgets.virtual_list import ListItem


class _FindingsPane(ListPane):
    side: Side

    def create_items(self, state: ReviewState) -> list[ListItem]:
        entries = [
            (record, finding)
            for finding in state.findings.values()
            for record in finding.records
            if record.side == self.side
        ]
        entries.sort(key=lambda entry: (SEVERITIES.index(entry[0].severity), get_id_sort_key(entry[0].id)))
        id_width = max((len(record.id) for record, _ in entries), default=0)
        return [
            ListItem(finding.id, partial(_render_record, state, finding, record, id_width))
            for record, finding in entries
        ]


class PreAnalysisPane(_FindingsPane):
    side = LOCAL
    tab_name = "Pre-analysis"

    def get_title(self, state: ReviewState | None) -> Content:
        return format_pane_title(1, "Pre-analysis", "$local")

    def get_placeholder(self, view: ViewModel, state: ReviewState) -> str:
        if LOCAL in state.pending_blind_sides:
            return "Waiting for the local agent's blind review. Codex does not see it in round 1."
        if view.is_pre_analysis_hidden:
            return "Masked until round 1 ends.\nPress m to show."
        return "The local agent reported no findings."

    def get_subtitle(self, view: ViewModel, state: ReviewState) -> str:
        if view.is_pre_analysis_hidden:
            return "masked"
        return "hidden from Codex" if is_first_round(state) else ""


class CodexFindingsPane(_FindingsPane):
    side = CODEX
    tab_name = "Codex"

    def get_title(self, state: ReviewState | None) -> Content:
        return format_pane_title(2, "Codex findings", "$codex")

    def get_placeholder(self, view: ViewModel, state: ReviewState) -> str:
        if CODEX in state.pending_blind_sides:
            return "Waiting for Codex's blind review."
        return "Codex reported no findings."


def _render_record(
    state: ReviewState, finding: Finding, record: FindingRecord, id_width: int, width: int, max_line_count: int
) -> list[Content]:
    """Render the title of `record`, and a line of metadata if `max_line_count` is at least 3."""
    item_id, severity = labels.format_item_id(record.id, id_width), labels.format_severity(record.severity)
    prefix = Content.assemble(item_id, " ", severity, " ")
    block = Block(format_title_cell(state, finding, record.title, record.citation), prefix)
    if max_line_count < 3:
        return render_block(block, width, max_line_count)
    lines = render_block(block, width, max_line_count - 1)
    metadata = labels.join_labels(
        (labels.format_location(record.citation).rpartition("/")[2], "$muted"),
        (" ".join(f"= {duplicate.id}" for duplicate in finding.records if duplicate is not record), "$muted"),
        (f"R{record.round}" if record.round > 1 else "", "$muted"),
    )
    return [*lines, metadata.pad_left(prefix.cell_length)] if metadata else lines

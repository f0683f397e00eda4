"""Pane 5: the selected finding or contract, in one or two columns depending on the width."""

__lazy_modules__ = [
    "codex_review.debate.contracts",
    "codex_review.debate.findings",
    "codex_review.report.coverage",
    "codex_review.tui.documents.blocks",
    "codex_review.tui.documents.code",
    "codex_review.tui.documents.contract",
    "codex_review.tui.documents.evidence",
    "codex_review.tui.documents.finding",
    "codex_review.tui.documents.markdown",
    "codex_review.tui.documents.references",
]

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.content import Content
from textual.geometry import Region

from codex_review.debate.contracts import Contract
from codex_review.debate.findings import Finding
from codex_review.report.coverage import list_optional_files
from codex_review.tui import labels
from codex_review.tui.documents.blocks import BLANK_LINE, Block, create_heading, create_paragraph, to_plain_text
from codex_review.tui.documents.code import render_cited_code
from codex_review.tui.documents.contract import render_contract, render_draft_history
from codex_review.tui.documents.evidence import has_test, render_evidence_section
from codex_review.tui.documents.finding import render_finding_summary, render_position_history, render_thread
from codex_review.tui.documents.markdown import parse_agent_text
from codex_review.tui.documents.references import Reference, list_references
from codex_review.tui.panes.list_pane import format_pane_title
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.text_view import TextView

_MIN_TWO_COLUMN_WIDTH = 120
_MIN_PREVIEW_WIDTH = 90
_MIN_PREVIEW_HEIGHT = 24
"""In a narrower or shorter pane with one column, the arguments precede all code."""
_MIN_PREVIEW_CONTEXT_HEIGHT = 15
"""In a shorter pane, the code preview has only the cited line."""
_PREVIEW_CONTEXT_LINE_COUNT = 2
_RESERVED_TITLE_WIDTH = 44
"""The cells of the top border that are not available for the cited location."""


class DetailPane(Horizontal):
    _default_refresh_regions: Sequence[Region] = ()
    """The regions that refresh() repaints if it is given none. Empty means the whole pane."""

    def __init__(self, id: str, classes: str) -> None:
        super().__init__(id=id, classes=classes)
        self.main_column, self.side_column = TextView(id="main"), TextView(id="aside")
        self.is_diff_shown = False
        self.position_label = ""
        """The position of the selection in its list, such as "3/14"."""
        self._view = ViewModel("live")
        self._selected_id: str | None = None
        self._finding: Finding | None = None
        self._contract: Contract | None = None
        self._is_contract_first = False

    def compose(self) -> ComposeResult:
        yield self.side_column
        yield self.main_column

    def update_view(self, view: ViewModel, selected_id: str | None, contract_first: bool) -> None:
        """Display `selected_id`. If it has a finding and a contract, `contract_first` selects the contract."""
        self._view, self._selected_id = view, selected_id
        self._finding, self._contract = view.get_finding_and_contract(selected_id)
        self._is_contract_first = self._contract is not None and (contract_first or self._finding is None)
        self.update_content()

    def on_resize(self) -> None:
        self.update_content()

    def update_content(self) -> None:
        has_two_columns = self.size.width >= _MIN_TWO_COLUMN_WIDTH and bool(self._finding or self._contract)
        document_key = self._selected_id, self._is_contract_first, self.is_diff_shown
        self.side_column.display = has_two_columns
        if has_two_columns:
            self.main_column.set_document(self._render_debate, document_key)
            self.side_column.set_document(self._render_side_column, document_key)
        else:
            has_space = self.size.width >= _MIN_PREVIEW_WIDTH and self.size.height >= _MIN_PREVIEW_HEIGHT
            include_preview = has_space and not self.is_diff_shown
            document = partial(self._render_single_column, include_preview=include_preview)
            self.main_column.set_document(document, document_key)
            self.side_column.set_document(tuple, document_key)
        self._update_border_titles()

    def refresh(self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False) -> Self:
        dirty_regions = regions or self._default_refresh_regions
        return super().refresh(*dirty_regions, repaint=repaint, layout=layout, recompose=recompose)

    def get_plain_text(self) -> str:
        location = labels.format_location(self._finding.citation) if self._finding else ""
        return f"{self._selected_id} {location}".rstrip() + "\n" + to_plain_text(self._render_single_column())

    def list_references(self) -> list[Reference]:
        return list_references(self._render_single_column())

    def _update_border_titles(self) -> None:
        title, subtitle = format_pane_title(5, "Detail"), ""
        if self._contract and self._is_contract_first:
            contract_id = labels.format_item_id(self._contract.id)
            title = labels.join_labels(format_pane_title(5, "Contract"), self.position_label, contract_id)
        elif self._finding:
            citation = self._finding.citation
            location_width = max(self.size.width - _RESERVED_TITLE_WIDTH - len(self.position_label), 10)
            title = labels.join_labels(
                title,
                self.position_label,
                labels.format_item_id(self._finding.id),
                labels.shorten_location(labels.format_location(citation), location_width),
                labels.format_citation_status(citation),
            )
            if citation.diff and citation.code:
                subtitle = "v code" if self.is_diff_shown else "v diff"
        # The setters call refresh() without regions, which repaints the whole pane and adds 30% to key latency.
        self._default_refresh_regions = [Region(-1, y, self.outer_size.width, 1) for y in (-1, self.size.height)]
        self.border_title, self.border_subtitle = title, Content(subtitle)
        self._default_refresh_regions = ()

    def _render_single_column(self, include_preview: bool = False) -> Iterator[Block]:
        """Render the whole selection. If `include_preview` is true, repeat the cited line below the summary."""
        if not (self._finding or self._contract):
            yield from _render_overview(self._view)
        elif self._is_contract_first:
            yield from self._render_subject()
            yield BLANK_LINE
            yield from self._render_debate()
            yield from self._render_evidence()
        else:
            preview, code_section = self._split_code(include_preview)
            preview = [BLANK_LINE, *preview] if len(preview) > 1 else preview
            yield from self._render_debate(preview, [*self._render_evidence(), *code_section])

    def _render_side_column(self) -> Iterator[Block]:
        """Render the subject and the evidence. A test has priority over the code that surrounds the cited line."""
        state, finding = self._view.state, self._finding
        if state and finding and has_test(state, finding) and not (self._is_contract_first or self.is_diff_shown):
            preview, code_section = self._split_code(include_preview=True)
            yield from (*preview, *self._render_evidence(), *code_section)
        else:
            yield from self._render_subject()
            yield from self._render_evidence()

    def _render_evidence(self) -> Iterator[Block]:
        if self._view.state and self._finding:
            yield from render_evidence_section(self._view.state, self._finding)

    def _split_code(self, include_preview: bool) -> tuple[list[Block], list[Block]]:
        """Return the lines around the cited line, and a section with all of the code unless those lines cover it."""
        code = list(self._render_subject())
        cited_index = next((index for index, block in enumerate(code) if block.is_anchor), None)
        if not self.is_diff_shown:
            # Without an anchor, the view starts at the summary instead of scrolling to the code.
            code = [replace(block, is_anchor=False) for block in code]
        context_count = _PREVIEW_CONTEXT_LINE_COUNT if self.size.height >= _MIN_PREVIEW_CONTEXT_HEIGHT else 0
        preview = []
        if include_preview and cited_index is not None:
            preview = code[max(cited_index - context_count, 0) : cited_index + context_count + 1]
        code_section = [BLANK_LINE, create_heading("Code"), *code] if len(preview) < len(code) else []
        return preview, code_section

    def _render_subject(self) -> Iterator[Block]:
        """Render the subject of the debate: the contract or the cited code."""
        if self._view.state and self._contract and self._is_contract_first:
            yield from render_contract(self._view.state, self._contract)
        elif self._finding:
            yield from render_cited_code(self._finding.citation, self._finding.cited_record.quote, self.is_diff_shown)

    def _render_debate(self, preview: Iterable[Block] = (), sections: Iterable[Block] = ()) -> Iterator[Block]:
        state, finding, contract = self._view.state, self._finding, self._contract
        if state and finding and not self._is_contract_first:
            yield from render_finding_summary(state, finding)
            yield from preview
            yield from render_position_history(finding)
            yield from render_thread(finding)
            yield from sections
            if contract:
                yield from (BLANK_LINE, create_heading("Contract"))
                yield from render_contract(state, contract)
                yield BLANK_LINE
        if contract:
            yield create_heading("Drafts")
            yield from render_draft_history(contract)


def _render_overview(view: ViewModel) -> Iterator[Block]:
    """Render the task and the scope, which are displayed while nothing is selected."""
    if view.state is None:
        yield create_paragraph(f"{view.status}…", "$muted")
        return
    start, scope = view.state.start, view.state.start.scope
    sections = {
        "Task": start.task,
        "Project": start.context,
        "The plan under review": start.plan,
        "Files under review": "\n".join(path.replace("\n", "↵") for path in scope.files),
        "Not required reading": "\n".join(list_optional_files(view.state)),
        "Hidden from both agents": "\n".join(scope.hidden_files),
        "Excluded files": "\n".join(f"{path}: {reason}" for path, reason in scope.excluded_files.items()),
    }
    for heading, text in sections.items():
        if text:
            body = parse_agent_text(text) if heading == "The plan under review" else [create_paragraph(text)]
            yield from (create_paragraph(heading, "bold $primary"), *body, BLANK_LINE)

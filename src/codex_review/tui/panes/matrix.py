"""Pane 3, the triage list: each finding's severity, title, location, status, evidence and stances."""

__lazy_modules__ = [
    "codex_review.debate.coverage",
    "codex_review.debate.findings",
    "codex_review.debate.state",
    "codex_review.report.coverage",
    "codex_review.report.evidence",
    "codex_review.tui.evidence_labels",
]

from functools import partial
from typing import NamedTuple

from textual.content import Content

from codex_review.debate.continuity import is_continued_review
from codex_review.debate.coverage import has_only_optional_files, is_coverage_complete
from codex_review.debate.findings import Finding, PositionRecord
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, SIDES, Side, is_serious
from codex_review.report.coverage import NOTHING_TO_READ_MESSAGE
from codex_review.report.evidence import has_recorded_results
from codex_review.tui import labels
from codex_review.tui.evidence_labels import LABEL_WIDTH, SHORT_LABEL_WIDTH, format_evidence_label
from codex_review.tui.panes.finding_cells import format_location_cell, format_title_cell, measure_location_cell
from codex_review.tui.panes.list_pane import ListPane, format_pane_title
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.rendering import truncate_to_width
from codex_review.tui.widgets.virtual_list import HeaderRenderer, ListItem

_REPORTED_SYMBOL = "●"
_SEVERITY_WIDTH = 4
_STATUS_WIDTH = 13
_MIN_STANCE_WIDTH = 5
_CELLS_PER_STANCE_SYMBOL = 18
"""A stance column has at most one symbol for this many cells of the row."""
_MIN_ONE_LINE_WIDTH = 108
_MIN_FULL_EVIDENCE_WIDTH = 140
"""In a narrower row, the evidence label is abbreviated."""
_MAX_LOCATION_SHARE = 0.4
"""The location's share of the cells that it divides with the title in a one-line row."""


class _ColumnWidths(NamedTuple):
    title: int
    location: int
    evidence: int
    """0 if no finding has evidence."""
    stance: int


class MatrixPane(ListPane):
    """A row has one line under column headers or, in a narrow pane, two lines with the title on the first."""

    tab_name = "Matrix"
    _id_width = 0
    _max_location_width = 0
    _has_evidence_column = False

    def get_title(self, state: ReviewState | None) -> Content:
        return format_pane_title(3, "Matrix")

    def get_fixed_item_height(self, width: int) -> int:
        return 1 if width >= _MIN_ONE_LINE_WIDTH else 2

    def create_items(self, state: ReviewState) -> list[ListItem]:
        findings = state.findings_by_severity
        self._id_width = max(map(len, state.findings), default=0)
        self._max_location_width = max((measure_location_cell(finding.citation) for finding in findings), default=0)
        self._has_evidence_column = any(format_evidence_label(state, finding) for finding in findings)
        return [ListItem(finding.id, partial(self._render_finding, state, finding)) for finding in findings]

    def get_placeholder(self, view: ViewModel, state: ReviewState) -> str:
        if state.phase is ReviewPhase.BLIND or view.is_pre_analysis_hidden:
            return "Each finding appears here, with each side's stance on it, round by round."
        if not is_coverage_complete(state):
            return "No findings in the code that was read. Some code is unread."
        return f"{NOTHING_TO_READ_MESSAGE}." if has_only_optional_files(state) else "Neither agent found anything."

    def get_header_renderer(self, state: ReviewState) -> HeaderRenderer:
        return partial(self._render_column_headers, state)

    def get_subtitle(self, view: ViewModel, state: ReviewState) -> str:
        if has_recorded_results(state):
            return "test results are recorded"
        return "▲ still there  ○ fixed" if is_continued_review(state) else "● found  ✓ valid  ✗ invalid"

    @property
    def _prefix_width(self) -> int:
        return self._id_width + _SEVERITY_WIDTH + 2

    def _compute_widths(self, state: ReviewState, width: int) -> _ColumnWidths:
        """Each width includes the padding after the column."""
        evidence_width = 0
        if self._has_evidence_column:
            evidence_width = (LABEL_WIDTH if width >= _MIN_FULL_EVIDENCE_WIDTH else SHORT_LABEL_WIDTH) + 2
        stance_width = max(min(state.round + 1, width // _CELLS_PER_STANCE_SYMBOL), _MIN_STANCE_WIDTH) + 1
        text_width = width - self._prefix_width - _STATUS_WIDTH - 1 - evidence_width - len(SIDES) * stance_width
        if width < _MIN_ONE_LINE_WIDTH:
            side_label_width = len("L ")
            location_width = max(text_width - len(SIDES) * side_label_width, 0)
            return _ColumnWidths(width - self._prefix_width, location_width, evidence_width, stance_width)
        location_width = min(max(self._max_location_width, len("Location")) + 2, int(text_width * _MAX_LOCATION_SHARE))
        return _ColumnWidths(text_width - location_width, location_width, evidence_width, stance_width)

    def _render_column_headers(self, state: ReviewState, width: int) -> Content:
        widths = self._compute_widths(state, width)
        columns = (
            ("", self._prefix_width),
            ("Finding", widths.title),
            ("Location", widths.location),
            ("Status", _STATUS_WIDTH + 1),
            ("Test" if widths.evidence else "", widths.evidence),
        )
        return Content.assemble(
            ("".join(name.ljust(column_width) for name, column_width in columns), "$muted"),
            *((DISPLAY_NAMES[side].ljust(widths.stance), f"${side}") for side in SIDES),
        )

    def _render_finding(self, state: ReviewState, finding: Finding, width: int, line_count: int) -> list[Content]:
        widths = self._compute_widths(state, width)
        item_id = labels.format_item_id(finding.id, self._id_width + 1)
        prefix = Content.assemble(item_id, labels.format_severity(finding.severity), " ")
        title = format_title_cell(state, finding, finding.title)
        cells = [
            _pad_cell(format_location_cell(finding.citation, widths.location - 2), widths.location),
            _pad_cell(Content.assemble(labels.format_finding_status(finding)), _STATUS_WIDTH + 1),
        ]
        if widths.evidence:
            evidence = format_evidence_label(state, finding, abbreviate=widths.evidence < LABEL_WIDTH)
            cells.append(_pad_cell(evidence or Content.styled("·", "$faint"), widths.evidence))
        for side in SIDES:
            if line_count > 1:
                cells.append(Content.styled(f"{DISPLAY_NAMES[side][0]} ", f"${side}"))
            cells.append(_pad_cell(_format_stance_history(state, finding, side, widths.stance - 1), widths.stance))
        if line_count > 1:
            return [prefix + title, Content.assemble(" " * self._prefix_width, *cells)]
        return [Content.assemble(prefix, _pad_cell(truncate_to_width(title, widths.title - 2), widths.title), *cells)]


def _pad_cell(text: Content, width: int) -> Content:
    return text.truncate(width, pad=True)


def _format_stance_history(state: ReviewState, finding: Finding, side: Side, column_width: int) -> Content:
    """Return one symbol per round. If they exceed `column_width`, keep the first symbol and the latest ones."""
    symbols_by_round: dict[int, labels.StyledText] = {}
    for position in finding.position_history:
        # A "valid" stance in the round in which `side` reported the finding adds no information.
        was_reported = symbols_by_round.get(position.round, ("",))[0] == _REPORTED_SYMBOL
        if position.side == side and not (was_reported and position.stance == "valid"):
            symbols_by_round[position.round] = _get_stance_symbol(finding, position)
    is_pending = side in finding.pending_sides and state.phase is not ReviewPhase.PAUSED
    last_round = max([*symbols_by_round, state.round - 1 if is_pending else 0])
    symbols = [symbols_by_round.get(round_number, ("·", "$faint")) for round_number in range(1, last_round + 1)]
    if is_pending:
        symbols.append(("…", "$muted"))
    if len(symbols) > column_width:
        first_symbol = next(iter(symbols_by_round.values()), symbols[0])
        symbols = [first_symbol, ("~", "$faint"), *symbols[2 - column_width :]]
    return Content.assemble(*symbols)


def _get_stance_symbol(finding: Finding, position: PositionRecord) -> labels.StyledText:
    if position.is_initial:
        return _REPORTED_SYMBOL, f"${position.side}"
    if position.stance == "valid" and is_serious(finding.severity) and not is_serious(position.severity):
        return "↓", "$warning"
    return labels.STANCE_SYMBOLS[finding.describe_stance(position)]

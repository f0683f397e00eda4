"""Renders `--format summary`: a short Markdown report that fits in one GitHub or GitLab comment."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from codex_review.debate.attention import get_downgraded_findings
from codex_review.debate.continuity import get_continuity
from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES
from codex_review.debate.verdict import describe_unread_files, format_failure
from codex_review.report.attention import describe_downgrade, format_headline, list_unanswered_questions
from codex_review.report.comments import MAX_BODY_LENGTH, MAX_LINE_LENGTH, format_reasoning, format_title, truncate_text
from codex_review.report.coverage import describe_coverage
from codex_review.report.escaping import escape_cell, escape_inline, format_code_span
from codex_review.report.evidence import (
    describe_closure,
    describe_evidence,
    get_closed_reproduced_findings,
    get_closure_reason,
    resolve_evidence,
)
from codex_review.report.local_paths import replace_local_paths
from codex_review.report.markdown import format_report_title
from codex_review.report.reviewers import describe_assignments
from codex_review.report.sections import join_paragraphs
from codex_review.text import format_count, format_truncated_list

_OPEN_STATUSES = ("agreed", "unresolved", "open")
_MAX_REASON_LENGTH = 500
_MAX_TABLE_LENGTH = 30_000
_MAX_LIST_LENGTH = 5000
_FOOTER_LENGTH = 500
"""Reserved for the sentence that counts the omitted items."""


@dataclass(frozen=True)
class _Section:
    """Each of `items` is complete Markdown, so that any of them can be omitted."""

    noun: str
    header: str
    items: Iterable[str]
    """Consumed only as far as the items fit, because escaping an agent's text is slow."""
    item_count: int
    max_length: int = _MAX_LIST_LENGTH
    separator: str = "\n"
    footer: str = ""

    def format_items(self, items: Sequence[str]) -> str:
        return self.header + self.separator.join(items) + self.footer if items else ""

    def iterate_fitting_items(self, available_length: int) -> Iterator[str]:
        remaining_length = min(available_length, self.max_length) - len(self.header + self.footer)
        for item in self.items:
            remaining_length -= len(item + self.separator)
            if remaining_length < 0:
                return
            yield item


def render_summary_report(state: ReviewState, inline_ids: Collection[str] = ()) -> str:
    """Return at most MAX_BODY_LENGTH characters. The findings in `inline_ids` have their reasoning in a comment."""
    parts = [f"## Codex Review — {format_report_title(state)}", format_headline(state, _format_path)]
    parts += [_escape_reason(format_failure(side, failure.cause)) for side, failure in state.failures.items()]
    omissions = []
    for section in _list_sections(state, inline_ids):
        items = list(section.iterate_fitting_items(MAX_BODY_LENGTH - _FOOTER_LENGTH - len(join_paragraphs(*parts))))
        parts.append(section.format_items(items))
        if omitted_count := section.item_count - len(items):
            omissions.append(format_count(omitted_count, section.noun))
    if omissions:
        parts.append(f"**Omitted for length:** {', '.join(omissions)}.")
    parts.append(f"Full report: {format_code_span(f'codex-review report {state.start.id}')}")
    return replace_local_paths(state.start.scope, join_paragraphs(*parts)) + "\n"


def _list_sections(state: ReviewState, inline_ids: Collection[str]) -> list[_Section]:
    open_findings = state.get_findings_by_status(*_OPEN_STATUSES)
    listed_findings = [*open_findings, *state.get_findings_by_status("fixed")]
    rows = (_format_row(state, finding) for finding in listed_findings)
    columns = ["Finding", "Severity", "Location", "Status", "Evidence"]
    table_header = f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}\n"
    questions = [f"- {label}: {_escape_reason(text)}" for label, text in list_unanswered_questions(state)]
    questions += [f"- The fix for {contract.id} is not agreed." for contract in state.unresolved_contracts]
    explained_findings = [finding for finding in open_findings if finding.id not in inline_ids]
    explanations = (_format_explanation(state, finding) for finding in explained_findings)
    coverage_items, downgrades = list(_list_coverage_items(state)), list(_list_downgrade_items(state))
    details_header = "<details>\n<summary>Reasoning</summary>\n\n"
    return [
        _Section("table row", table_header, rows, len(listed_findings), _MAX_TABLE_LENGTH),
        _Section("coverage line", "**Coverage**\n\n", coverage_items, len(coverage_items)),
        _Section("downgraded finding", "**Withdrawn or downgraded**\n\n", downgrades, len(downgrades)),
        _Section("open question", "**Open questions**\n\n", questions, len(questions)),
        _Section(
            "explanation",
            details_header,
            explanations,
            len(explained_findings),
            MAX_BODY_LENGTH,
            "\n\n",
            "\n\n</details>",
        ),
    ]


def _format_row(state: ReviewState, finding: Finding) -> str:
    continuity = (get_continuity(state, finding) or "").replace("_", " ")
    caveat = "not debated" if finding.agreement == "not debated" else ""
    cells = (
        f"**{finding.id}** {escape_cell(truncate_text(finding.title, MAX_LINE_LENGTH))}",
        finding.severity,
        _format_location(finding).replace("|", "\\|"),
        ", ".join(dict.fromkeys(filter(None, (finding.status, caveat, continuity)))),
        describe_evidence(state, finding, resolve_evidence(state, finding)),
    )
    return f"| {' | '.join(cells)} |"


def _format_explanation(state: ReviewState, finding: Finding) -> str:
    return join_paragraphs(f"#### {finding.id}: {format_title(finding)}", format_reasoning(state, finding))


def _list_coverage_items(state: ReviewState) -> Iterator[str]:
    scope = state.start.scope
    commit = f" at {format_code_span(scope.head[:10])}" if scope.head else ""
    yield f"- Reviewed: {_escape_reason(scope.label)}{commit}, {format_count(len(scope.files), 'file')}."
    if state.start.settings.is_demo:
        yield "- This is a demo with two scripted agents and no model."
    if assignments := describe_assignments(state):
        yield f"- A reviewer changed. {' '.join(assignments)}"
    if coverage := describe_coverage(state):
        yield f"- {coverage}"
    yield from (f"- {clause}." for clause in describe_unread_files(state, format_path=_format_path))
    if paths := [*scope.hidden_files, *scope.excluded_files]:
        yield f"- Not reviewed (hidden or excluded): {format_truncated_list(list(map(_format_path, paths)))}."


def _list_downgrade_items(state: ReviewState) -> Iterator[str]:
    for finding in get_closed_reproduced_findings(state):
        yield f"- {describe_closure(state, finding)}: {_escape_reason(get_closure_reason(finding))}"
    for item in get_downgraded_findings(state):
        reasons = (f"**{DISPLAY_NAMES[author]}**: {_escape_reason(text)}" for author, text in item.reasons.items())
        yield " · ".join((f"- **{item.finding.id}** {format_title(item.finding)}", describe_downgrade(item), *reasons))


def _format_location(finding: Finding) -> str:
    citation = finding.citation
    if not citation.path:
        return ""
    location = _format_path(f"{citation.path}:{citation.line}" if citation.line else citation.path)
    return f"{location} (unverified)" if citation.state == "unverified" else location


def _format_path(path: str) -> str:
    return format_code_span(truncate_text(path, MAX_LINE_LENGTH))


def _escape_reason(text: str) -> str:
    return escape_inline(truncate_text(text, _MAX_REASON_LENGTH))

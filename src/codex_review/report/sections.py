"""Formats findings and contracts as Markdown, for the report and the implementation brief."""

import re

from codex_review.debate.contracts import Contract
from codex_review.debate.findings import Finding, ThreadMessage
from codex_review.debate.scope import Citation
from codex_review.debate.types import DISPLAY_NAMES, SIDES, USER, Side
from codex_review.report.escaping import (
    escape_block,
    escape_inline,
    format_code_block,
    format_code_span,
    get_fence_language,
    prefix_lines,
)

_AGREEMENT_LABELS = {
    "both found": "both found it blind",
    "confirmed": "accepted by the other side",
    "conceded": "agreed after a dispute",
    "not debated": "not debated",
    "ruled": "upheld by the user",
}
_RULING_LABELS = {"local": "the local agent's draft", "codex": "Codex's counter", "own": "the user's own words"}
_UNFENCED_CODE_PATTERN = re.compile(r"\A(?!.*```).*\n[ \t]+\S", re.DOTALL)
"""Matches text with an indented line and no fence. A paragraph would lose the indentation."""


def join_paragraphs(*paragraphs: str) -> str:
    """Join the non-empty `paragraphs` with blank lines."""
    return "\n\n".join(filter(None, paragraphs))


def format_section(heading: str, body: str) -> str:
    """Return `heading` followed by `body`, or "" if `body` is empty."""
    return join_paragraphs(heading, body) if body else ""


def format_list_item(first_line: str, *paragraphs: str) -> str:
    return join_paragraphs(f"- {first_line}", *(prefix_lines(paragraph, "  ") for paragraph in paragraphs if paragraph))


def format_bullet_list(items: tuple[str, ...]) -> str:
    return "\n".join("- " + escape_block(item, "  ")[2:] for item in items if item.strip())


def format_block_quote(text: str) -> str:
    return escape_block(text, "> ")


def format_finding_heading(finding: Finding) -> str:
    title = f"**{finding.id}** {escape_inline(finding.title)}"
    return " · ".join(filter(None, (title, _format_location(finding.citation))))


def format_finding(finding: Finding, is_continued: bool = False, evidence_text: str = "") -> str:
    """Return a list item with the explanation of each author, the type of agreement, any ruling and the evidence."""
    authors = " and ".join("the user" if author == USER else DISPLAY_NAMES[author] for author in finding.raised_by)
    origin = f"Raised by {authors}" + (f"; {_AGREEMENT_LABELS[finding.agreement]}." if finding.agreement else ".")
    if is_continued:
        origin = "**Still open.**" if finding.is_inherited else f"**New.** {origin}"
    duplicates = [
        join_paragraphs(
            f"As {DISPLAY_NAMES[record.side]} put it in {record.id}: {escape_inline(record.title)}"
            + (" (unverified quote)" if record.citation.state == "unverified" else ""),
            format_block_quote(record.why),
        )
        for record in finding.records[1:]
    ]
    return format_list_item(
        format_finding_heading(finding),
        escape_block(finding.why),
        *duplicates,
        origin,
        format_positions(finding) if finding.is_inherited else "",
        format_ruling(finding),
        format_thread(finding),
        evidence_text,
    )


def format_ruling(finding: Finding) -> str:
    ruling = finding.ruling
    return f"The user's ruling: {ruling.verdict}. {escape_inline(ruling.reason)}".rstrip() if ruling else ""


def format_thread(finding: Finding) -> str:
    messages = (
        join_paragraphs(f"**{_describe_message(message)}**:", format_block_quote(message.text))
        for message in finding.thread
    )
    return join_paragraphs(*messages, _describe_missing_answers(finding))


def format_thread_as_text(finding: Finding) -> str:
    messages = (f"{_describe_message(message)}: {message.text}" for message in finding.thread)
    return join_paragraphs(*messages, _describe_missing_answers(finding))


def format_positions(finding: Finding) -> str:
    return join_paragraphs(*(_format_position(finding, side) for side in SIDES))


def format_contract_status(contract: Contract) -> str:
    if contract.ruling:
        has_draft_fields = contract.is_draft_replaced and bool(contract.draft.files)  # only in a format 1 journal
        precedence_note = " Where the fields differ, the approach and sketch hold." if has_draft_fields else ""
        return f"Ruled by the user: {_RULING_LABELS[contract.ruling.choice]}.{precedence_note}"
    return "Approved by both." if contract.status == "approved" else "**Not agreed.**"


def format_draft_fields(contract: Contract, edits_text: str) -> str:
    draft = contract.draft
    files = ", ".join(map(format_code_span, draft.files))
    if not files and not contract.is_draft_replaced:
        files = "none; no code change is needed."
    language = get_fence_language(draft.files[0]) if draft.files else ""
    format_test = format_code_block if _UNFENCED_CODE_PATTERN.search(draft.test) else escape_block
    return join_paragraphs(
        files and f"**Files:** {files}",
        format_section("**Approach**", escape_block(draft.approach)),
        format_section("**Decisions**", format_bullet_list(draft.decisions)),
        format_section("**Sketch**", format_code_block(draft.sketch, language) if draft.sketch.strip() else ""),
        edits_text,
        format_section("**Edge cases**", format_bullet_list(draft.edge_cases)),
        format_section("**Test**", format_test(draft.test)),
    )


def _describe_message(message: ThreadMessage) -> str:
    if message.recipients:
        return f"The user asks {' and '.join(DISPLAY_NAMES[side] for side in message.recipients)}"
    return f"{DISPLAY_NAMES[message.author]} answers"


def _describe_missing_answers(finding: Finding) -> str:
    return " ".join(f"{DISPLAY_NAMES[side]} has not answered." for side in finding.unanswered_recipients)


def _format_location(citation: Citation | None) -> str:
    if citation is None or not citation.path:
        return ""
    location = format_code_span(f"{citation.path}:{citation.line}" if citation.line else citation.path)
    if citation.state == "unverified":
        return f"{location} (**unverified**: {escape_inline(citation.note)})"
    return location


def _format_position(finding: Finding, side: Side) -> str:
    if (position := finding.get_position(side)) is None:
        return f"**{DISPLAY_NAMES[side]}** took no position."
    stance = ", ".join(filter(None, (finding.describe_stance(position), position.severity)))
    heading = " · ".join(filter(None, (f"**{DISPLAY_NAMES[side]}**: {stance}", _format_location(position.citation))))
    has_reason = not position.is_initial and position.reason.strip()
    return join_paragraphs(heading, format_block_quote(position.reason) if has_reason else "")

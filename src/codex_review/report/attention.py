"""Formats the headline, the downgraded findings and the unanswered questions, for the reports and the terminal."""

from collections.abc import Callable

from codex_review.debate.attention import (
    DowngradedFinding,
    get_downgraded_findings,
    get_remaining_work,
    get_unanswered_questions,
)
from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES
from codex_review.debate.verdict import format_outcome
from codex_review.report.escaping import escape_inline
from codex_review.report.sections import (
    format_block_quote,
    format_finding_heading,
    format_list_item,
    format_section,
    join_paragraphs,
)
from codex_review.text import collapse_whitespace, format_count

_MAX_TERMINAL_TEXT_LENGTH = 300


def describe_remaining_work(state: ReviewState) -> str:
    """Return the counts that the outcome omits, such as "2 serious findings to fix", or "" if they are all 0."""
    work = get_remaining_work(state)
    clauses = (
        work.fix_count and f"{format_count(work.fix_count, 'serious finding')} to fix",
        work.unanswered_question_count and format_count(work.unanswered_question_count, "unanswered question"),
    )
    return ", ".join(clause for clause in clauses if clause)


def format_headline(state: ReviewState, escape_path: Callable[[str], str] = str) -> str:
    outcome, remaining_work = format_outcome(state, escape_path), describe_remaining_work(state)
    return f"{outcome} {remaining_work}." if remaining_work else outcome


def format_unverified_mark(finding: Finding | None) -> str:
    return " (unverified quote)" if finding and finding.citation.state == "unverified" else ""


def list_downgrade_lines(state: ReviewState) -> list[str]:
    """Return one line of plain text for each downgraded finding. No line starts with untrusted text."""
    lines = []
    for item in get_downgraded_findings(state):
        reasons = (f"{DISPLAY_NAMES[author]}: {_truncate_text(reason)}" for author, reason in item.reasons.items())
        subject = item.finding.id + format_unverified_mark(item.finding)
        lines.append(" ".join((f"{subject} {describe_downgrade(item)}.", *reasons)))
    return lines


def list_question_lines(state: ReviewState) -> list[str]:
    return [f"{label}: {_truncate_text(text)}" for label, text in list_unanswered_questions(state)]


def format_attention_sections(state: ReviewState) -> str:
    downgrades = map(_format_downgrade, get_downgraded_findings(state))
    questions = (f"- {label}: {escape_inline(text)}" for label, text in list_unanswered_questions(state))
    return join_paragraphs(
        format_section("**Withdrawn or downgraded**", join_paragraphs(*downgrades)),
        format_section("**Unanswered questions**", "\n".join(questions)),
    )


def list_unanswered_questions(state: ReviewState) -> list[tuple[str, str]]:
    """Return a label and the text of each unanswered question of an agent or the user."""
    questions = [
        (f"{DISPLAY_NAMES[question.side]}'s question has no answer", question.text)
        for question in get_unanswered_questions(state)
    ]
    return questions + [
        (f"{DISPLAY_NAMES[side]} has not answered the user's question on {finding.id}", message.text)
        for finding in state.findings.values()
        for side in finding.unanswered_recipients
        for message in finding.get_pending_questions(side)
    ]


def _format_downgrade(item: DowngradedFinding) -> str:
    reasons = (
        join_paragraphs(f"**{DISPLAY_NAMES[author]}**:", format_block_quote(reason.strip() or "No reason given."))
        for author, reason in item.reasons.items()
    )
    return format_list_item(f"{format_finding_heading(item.finding)} · {describe_downgrade(item)}", *reasons)


def describe_downgrade(item: DowngradedFinding) -> str:
    finding = item.finding
    result = finding.status if finding.status in ("withdrawn", "contested") else finding.severity
    return f"was {item.previous_severity}, now {result}"


def _truncate_text(text: str) -> str:
    text = collapse_whitespace(text) or "no reason given"
    return text if len(text) <= _MAX_TERMINAL_TEXT_LENGTH else f"{text[:_MAX_TERMINAL_TEXT_LENGTH]}…"

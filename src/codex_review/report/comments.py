"""Renders one finding for a pull request or merge request. Each text is truncated before it is escaped."""

from collections.abc import Iterator

from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, SIDES
from codex_review.forges import ForgeName
from codex_review.report.escaping import escape_block, escape_inline, format_code_block, format_code_span
from codex_review.report.evidence import (
    describe_evidence,
    format_command,
    get_agreement_label,
    get_draft_evidence,
    get_output_tail,
    is_reproduced,
    resolve_evidence,
)
from codex_review.report.local_paths import replace_local_paths
from codex_review.report.sections import format_block_quote, join_paragraphs
from codex_review.report.suggestion import Suggestion, format_suggestion
from codex_review.text import replace_control_characters

MAX_BODY_LENGTH = 64_000
"""GitHub accepts 65,536 characters. The difference is reserved for the publisher's marker."""
MAX_LINE_LENGTH = 200
_MAX_TEXT_LENGTH = 3000
_MAX_REASONING_LENGTH = 20_000
_MAX_OUTPUT_LINE_COUNT = 10


def render_inline_comment(
    state: ReviewState, finding: Finding, forge: ForgeName, suggestion: Suggestion | None = None
) -> str:
    """Return at most MAX_BODY_LENGTH characters. Pass `suggestion` only if the forge accepts its line range."""
    status = ", ".join(filter(None, (finding.status, get_agreement_label(finding))))
    heading = f"**{finding.id} · {finding.severity}** ({status}): {format_title(finding)}"
    body = replace_local_paths(state.start.scope, join_paragraphs(heading, format_reasoning(state, finding)))
    return join_paragraphs(body, format_suggestion(suggestion, forge) if suggestion else "") + "\n"


def format_title(finding: Finding) -> str:
    return escape_inline(truncate_text(finding.title, MAX_LINE_LENGTH))


def format_reasoning(state: ReviewState, finding: Finding) -> str:
    """Return the explanation of `finding`, the positions if they differ, its evidence and the agreed fix."""
    paragraphs = []
    remaining_length = _MAX_REASONING_LENGTH
    for paragraph in _list_paragraphs(state, finding):
        paragraphs.append(paragraph if len(paragraph) <= remaining_length else "(Omitted for length.)")
        remaining_length -= len(paragraphs[-1])
    return join_paragraphs(*paragraphs)


def truncate_text(text: str, max_length: int = _MAX_TEXT_LENGTH) -> str:
    text = replace_control_characters(text)
    if len(text) <= max_length:
        return text
    # A partial last word could be the start of a local path, which replace_local_paths would not match.
    prefix = text[:max_length]
    head, separator, last_word = prefix.rpartition(" ")
    return f"{head if separator and '/' in last_word else prefix} … (truncated)"


def _list_paragraphs(state: ReviewState, finding: Finding) -> Iterator[str]:
    yield escape_block(truncate_text(finding.why))
    if finding.ruling:
        yield f"The user's ruling: {finding.ruling.verdict}. {escape_inline(truncate_text(finding.ruling.reason))}"
    elif finding.status != "agreed":
        for side in SIDES:
            if (position := finding.get_position(side)) and not position.is_initial:
                stance = ", ".join(filter(None, (finding.describe_stance(position), position.severity)))
                yield f"**{DISPLAY_NAMES[side]}**: {stance}"
                yield format_block_quote(truncate_text(position.reason))
    if not state.is_plan:
        yield from _list_evidence_paragraphs(state, finding)
        yield from _list_fix_paragraphs(state, finding)


def _list_evidence_paragraphs(state: ReviewState, finding: Finding) -> Iterator[str]:
    evidence = resolve_evidence(state, finding)
    reason = escape_inline(truncate_text(evidence.reason))
    yield f"**Evidence: {describe_evidence(state, finding, evidence)}.** {reason}"
    if is_reproduced(evidence) and evidence.reproduction and evidence.before:
        command = truncate_text(format_command(evidence.reproduction.command), MAX_LINE_LENGTH)
        yield f"Command: {format_code_span(command)}"
        if output := get_output_tail(evidence.before, _MAX_OUTPUT_LINE_COUNT):
            yield format_code_block(truncate_text(output), "text")


def _list_fix_paragraphs(state: ReviewState, finding: Finding) -> Iterator[str]:
    for contract in state.settled_contracts:
        if contract.id == finding.id:
            evidence = get_draft_evidence(state, contract.draft)
            status = "verified by the test" if evidence and evidence.state == "fix_verified" else "not verified"
            yield f"**Fix** ({status})"
            yield escape_block(truncate_text(contract.draft.approach))

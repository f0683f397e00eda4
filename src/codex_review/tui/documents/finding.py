"""Renders a finding: its summary, its position history, and each side's current position."""

from collections.abc import Iterable, Iterator

from textual.content import Content

from codex_review.debate.findings import Finding, PositionRecord
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, USER, Side
from codex_review.tui import labels
from codex_review.tui.documents.blocks import (
    BLANK_LINE,
    Block,
    add_quote_bar,
    create_heading,
    create_paragraph,
)
from codex_review.tui.documents.code import render_code_block
from codex_review.tui.documents.inline import render_inline_text
from codex_review.tui.documents.markdown import parse_agent_text
from codex_review.tui.evidence_labels import format_evidence_summary


def render_finding_summary(state: ReviewState, finding: Finding) -> Iterator[Block]:
    authors = " and ".join("you" if side == USER else DISPLAY_NAMES[side] for side in finding.raised_by)
    origin = "from the earlier review" if finding.is_inherited else f"found by {authors}"
    severity = labels.format_severity(finding.severity, abbreviate=False)
    yield Block(
        Content.assemble(labels.format_continuity_label(state, finding), render_inline_text(finding.title, "bold"))
    )
    status, evidence_label = labels.format_finding_status(finding), format_evidence_summary(state, finding)
    yield Block(labels.join_labels(severity, status, evidence_label, (origin, "$muted")))


def render_position_history(finding: Finding) -> Iterator[Block]:
    if finding.is_inherited:
        yield BLANK_LINE
        yield from parse_agent_text(finding.why)
    for record in finding.records:
        if record.side == USER and not finding.is_inherited:
            body = parse_agent_text(record.why) if record.why != finding.title else []
            yield BLANK_LINE
            yield from render_message(USER, record.round, Content(f"raised as {record.severity}"), *body)
    for position in finding.position_history:
        stance = labels.format_stance(finding, position)
        yield BLANK_LINE
        yield from render_message(position.side, position.round, stance, *_render_argument(finding, position))
    if ruling := finding.ruling:
        body = parse_agent_text(ruling.reason)
        yield BLANK_LINE
        yield from render_message(USER, 0, Content(ruling.verdict), *body)


def render_thread(finding: Finding) -> Iterator[Block]:
    """Render the user's questions on `finding`, the answers, and the sides that have yet to answer."""
    if not finding.thread:
        return
    yield from (BLANK_LINE, create_heading("Thread"))
    for index, message in enumerate(finding.thread):
        if index:
            yield BLANK_LINE
        label = f"asked {_join_names(message.recipients)}" if message.recipients else "answered"
        body = parse_agent_text(message.text)
        yield from render_message(message.author, message.round, Content.styled(label, "italic $muted"), *body)
    if sides := finding.unanswered_recipients:
        yield from (BLANK_LINE, create_paragraph(f"No answer yet from {_join_names(sides)}.", "italic $warning"))


def render_finding_position(finding: Finding, side: Side) -> Iterator[Block]:
    """Render the current position of `side`, followed by its first position if that has a different reason."""
    current_position = finding.get_position(side)
    if current_position is None:
        yield create_paragraph("Has taken no position yet.", "italic $muted")
        return
    yield Block(labels.format_stance(finding, current_position).stylize("bold"))
    yield from _render_argument(finding, current_position)
    first_position = next(position for position in finding.position_history if position.side == side)
    if first_position.reason != current_position.reason:
        yield BLANK_LINE
        yield create_heading((f"In round {first_position.round}", "$muted"))
        yield from _render_argument(finding, first_position)


def render_message(speaker: str, round_number: int, label: Content, *body: Block) -> Iterator[Block]:
    """Render a header and `body` with a quote bar in the color of `speaker`. A `round_number` of 0 is omitted."""
    round_label = f" R{round_number}" if round_number else ""
    header = Content.assemble(labels.format_speaker(speaker), (round_label, "$muted"), "  ", label)
    return add_quote_bar((Block(header), *body), f"${speaker}")


def _join_names(sides: Iterable[Side]) -> str:
    return " and ".join(DISPLAY_NAMES[side] for side in sides)


def _render_argument(finding: Finding, position: PositionRecord) -> Iterator[Block]:
    """Render the reason and the citation of `position`, after the title of the merged finding that it reported."""
    if position.is_initial:
        own_records = (record for record in finding.records if record.side == position.side)
        record = next((record for record in own_records if record.why == position.reason), None)
        if record and record.id != finding.id:
            yield Block(
                Content.assemble(labels.format_item_id(record.id), " ", render_inline_text(record.title, "italic"))
            )
    if position.reason:
        yield from parse_agent_text(position.reason)
    if (citation := position.citation) and citation.path:
        location = labels.format_location(citation)
        yield Block(labels.join_labels((location, "$muted"), labels.format_citation_status(citation)))
        if position.quote:
            yield from render_code_block(position.quote, citation.path)

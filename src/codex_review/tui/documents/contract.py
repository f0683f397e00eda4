"""Renders a contract: its current text, its draft history, and each side's position."""

__lazy_modules__ = ["codex_review.debate.reply", "codex_review.report.evidence"]

from collections.abc import Iterator
from difflib import SequenceMatcher

from textual.content import Content

from codex_review.debate.contracts import Contract, ContractVersion
from codex_review.debate.reply import Draft, Judgement
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CODEX, CONTRACT_DRAFTER, CONTRACT_JUDGE, LOCAL, PLAN_ID, USER, Side
from codex_review.report.evidence import format_edits_diff, format_unchecked_edits, get_draft_evidence
from codex_review.tui import labels
from codex_review.tui.documents.blocks import BLANK_LINE, Block, add_list_marker, create_paragraph, style_prose
from codex_review.tui.documents.code import DIFF_STYLES, render_code_block, render_patch
from codex_review.tui.documents.finding import render_message
from codex_review.tui.documents.inline import render_inline_text
from codex_review.tui.documents.markdown import parse_agent_text
from codex_review.tui.evidence_labels import format_fix_label

_JUDGEMENT_LABELS = {
    "agree": ("✓ agrees", "$success"),
    "counter": ("↺ counters", "$warning"),
    "ask": ("? asks", "$warning"),
}
_RULING_LABELS = {
    LOCAL: "chose the local agent's draft",
    CODEX: "chose Codex's counter",
    "own": "wrote the approach",
}
_MAX_DIFFED_LINE_COUNT = 400
"""SequenceMatcher takes quadratic time, so a longer section is displayed as one replacement."""


def render_contract(state: ReviewState, contract: Contract) -> Iterator[Block]:
    draft = contract.draft
    file_list = ", ".join(draft.files).replace("\n", "↵")
    if not (file_list or state.is_plan or contract.is_draft_replaced):
        file_list = "no code change"
    yield Block(render_inline_text(draft.title, "bold"))
    status = labels.format_contract_status(state, contract)
    yield Block(labels.join_labels(status, format_fix_label(state, contract), style_prose(file_list, "$muted")))
    yield from _render_draft_body(state, draft)


def render_draft_history(contract: Contract) -> Iterator[Block]:
    """Render each draft as a diff against the previous one, followed by its judgement, and then any ruling."""
    previous_draft: Draft | None = None
    for number, version in enumerate(contract.versions, 1):
        if previous_draft is None:
            yield from render_message(CONTRACT_DRAFTER, version.round, Content("draft 1"))
        else:
            changes = list(_render_draft_diff(previous_draft, version.draft))
            label = Content(f"draft {number}" if changes else f"draft {number}, unchanged")
            yield BLANK_LINE
            yield from render_message(CONTRACT_DRAFTER, version.round, label, *changes)
        if judgement := version.judgement:
            body = _render_judgement(judgement, version)
            yield BLANK_LINE
            yield from render_message(CONTRACT_JUDGE, version.judgement_round, _format_judgement(judgement), *body)
        previous_draft = version.draft
    if contract.ruling:
        yield BLANK_LINE
        yield from render_message(USER, 0, Content(_RULING_LABELS[contract.ruling.choice]))


def render_contract_position(state: ReviewState, contract: Contract, side: Side) -> Iterator[Block]:
    """Render the latest draft if `side` is CONTRACT_DRAFTER, else the latest judgement and the latest counter."""
    if side == CONTRACT_DRAFTER:
        draft = contract.versions[-1].draft
        yield Block(render_inline_text(f"Draft {len(contract.versions)}: {draft.title}", "bold"))
        yield from _render_draft_body(state, draft)
        return
    judgements = [(version.judgement, version) for version in reversed(contract.versions) if version.judgement]
    if not judgements:
        yield create_paragraph("Has not judged it yet.", "italic $muted")
    for index, (judgement, version) in enumerate(judgements):
        if index == 0 or judgement.stance == "counter":
            yield Block(_format_judgement(judgement).stylize("bold"))
            yield from _render_judgement(judgement, version)
            yield BLANK_LINE
        if judgement.stance == "counter":
            break


def _format_judgement(judgement: Judgement) -> Content:
    return Content.styled(*_JUDGEMENT_LABELS[judgement.stance])


def _render_judgement(judgement: Judgement, version: ContractVersion) -> Iterator[Block]:
    if judgement.reason:
        yield from parse_agent_text(judgement.reason)
    if judgement.sketch:
        yield from render_code_block(judgement.sketch, next(iter(version.draft.files), None))


def _get_draft_sections(draft: Draft) -> dict[str, tuple[str, ...]]:
    """Return the lines of each section by heading. An empty section has no lines."""
    sections = {
        "Title": (draft.title,),
        "Files": draft.files,
        "Approach": (draft.approach,),
        "Changes from the original" if draft.id == PLAN_ID else "Decisions": draft.decisions,
        "Sketch": tuple(draft.sketch.splitlines()),
        "Edits": tuple(format_unchecked_edits(draft).splitlines()),
        "Edge cases": draft.edge_cases,
        "Test": (draft.test,),
    }
    return {heading: lines if any(lines) else () for heading, lines in sections.items()}


def _render_draft_body(state: ReviewState, draft: Draft) -> Iterator[Block]:
    for heading, lines in _get_draft_sections(draft).items():
        if not lines or heading in ("Title", "Files"):
            continue
        yield BLANK_LINE
        yield create_paragraph(heading, "bold $primary")
        if heading == "Sketch":
            yield from render_code_block(draft.sketch, next(iter(draft.files), None))
        elif heading == "Edits":
            if (evidence := get_draft_evidence(state, draft)) and evidence.edits_error:
                yield create_paragraph(evidence.edits_error, "$warning")
            yield from render_patch(format_edits_diff(state, draft))
        elif heading in ("Approach", "Test"):
            yield from parse_agent_text(lines[0])
        else:
            for line in lines:
                yield from add_list_marker(parse_agent_text(line))


def _render_draft_diff(old_draft: Draft, new_draft: Draft) -> Iterator[Block]:
    old_sections, new_sections = _get_draft_sections(old_draft), _get_draft_sections(new_draft)
    for (heading, old_lines), new_lines in zip(old_sections.items(), new_sections.values(), strict=True):
        if old_lines == new_lines:
            continue
        yield create_paragraph(heading, "$muted")
        opcodes = [("replace", 0, len(old_lines), 0, len(new_lines))]
        if len(old_lines) + len(new_lines) < _MAX_DIFFED_LINE_COUNT:
            opcodes = list(SequenceMatcher(None, old_lines, new_lines, autojunk=False).get_opcodes())
        for tag, old_start, old_end, new_start, new_end in opcodes:
            if tag != "equal":
                yield from (_create_diff_line("-", line, heading) for line in old_lines[old_start:old_end])
                yield from (_create_diff_line("+", line, heading) for line in new_lines[new_start:new_end])


def _create_diff_line(sign: str, text: str, heading: str) -> Block:
    text_style, line_style = DIFF_STYLES[sign]
    render_text = style_prose if heading in ("Files", "Sketch", "Edits") else render_inline_text
    return Block(render_text(text, text_style), Content.styled(f"{sign} ", text_style), line_style=line_style)

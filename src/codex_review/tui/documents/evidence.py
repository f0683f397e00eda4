"""Renders a finding's evidence: the result of each run, the test files, the output and the edits."""

__lazy_modules__ = ["codex_review.report.evidence"]

from collections.abc import Iterator

from textual.content import Content, Span

from codex_review.debate.evidence import CommandResult, Evidence
from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.report.evidence import (
    RECORDED_NOTE,
    CommandRun,
    describe_result,
    format_command,
    get_command_runs,
    get_output_tail,
    resolve_evidence,
)
from codex_review.text import replace_control_characters
from codex_review.tui.documents.blocks import BLANK_LINE, Block, create_heading, create_paragraph
from codex_review.tui.documents.code import render_code_block, render_patch
from codex_review.tui.evidence_labels import format_evidence_label

_MAX_OUTPUT_LINE_COUNT = 200


def has_test(state: ReviewState, finding: Finding) -> bool:
    return resolve_evidence(state, finding).reproduction is not None


def render_evidence_section(state: ReviewState, finding: Finding) -> Iterator[Block]:
    """Render the evidence below a heading. A plan review has none."""
    if not state.is_plan:
        label = format_evidence_label(state, finding)
        yield from (BLANK_LINE, create_heading("Evidence", "  " if label else "", label))
        yield from render_evidence(state, finding)


def render_evidence(state: ReviewState, finding: Finding) -> Iterator[Block]:
    """Render the results first, because a short pane displays only the first lines."""
    evidence = resolve_evidence(state, finding)
    if (reproduction := evidence.reproduction) is None:
        yield create_paragraph(evidence.reason, "italic $muted")
        return
    runs = list(get_command_runs(evidence))
    yield _create_command_line(format_command(reproduction.command))
    yield from map(_create_result_line, runs)
    yield create_paragraph(evidence.reason, "$muted")
    if evidence.edits_error and evidence.edits_error not in evidence.reason:
        yield create_paragraph(evidence.edits_error, "$warning")
    if evidence.is_recorded:
        yield create_paragraph(RECORDED_NOTE, "italic $warning")
    for file in reproduction.files:
        yield from _create_subheading("Test", file.path)
        yield from render_code_block(replace_control_characters(file.content), file.path)
    yield from _render_outputs(evidence, [run for run in runs if run.result is evidence.before])
    if evidence.edits_diff:
        yield from _create_subheading("Edits")
        yield from render_patch(replace_control_characters(evidence.edits_diff))
    yield from _render_outputs(evidence, [run for run in runs if run.result is not evidence.before])


def _create_subheading(name: str, detail: str = "") -> tuple[Block, Block]:
    return BLANK_LINE, Block(Content.assemble((name, "bold $primary"), " ", (detail, "$muted")))


def _create_command_line(command: str) -> Block:
    return Block(Content.styled(command, "$literal"), Content.styled("$ ", "$faint"))


def _create_result_line(run: CommandRun) -> Block:
    symbol, style = _get_result_symbol(run.result)
    text = Content.assemble(f"{run.label}: ", (describe_result(run.result), style))
    return Block(text, Content.styled(f"{symbol} ", style))


def _get_result_symbol(result: CommandResult) -> tuple[str, str]:
    if result.error or result.exit_code is None:
        return "?", "$warning"
    return ("✗", "$error") if result.exit_code else ("✓", "$success")


def _render_outputs(evidence: Evidence, runs: list[CommandRun]) -> Iterator[Block]:
    expected_output = evidence.reproduction.expected_output if evidence.reproduction else ""
    for run in runs:
        if run.is_output_relevant and (output := get_output_tail(run.result, _MAX_OUTPUT_LINE_COUNT)):
            yield from _create_subheading("Output", run.label.lower())
            if run.is_control:
                yield _create_command_line(run.command)
            yield from (_create_output_line(line, expected_output) for line in output.split("\n"))


def _create_output_line(line: str, expected_output: str) -> Block:
    """Return `line` without interpreting markup, with `expected_output` highlighted."""
    line = line.expandtabs(4)
    index = line.find(expected_output) if expected_output else -1
    spans = [Span(index, index + len(expected_output), "bold $error")] if index >= 0 else []
    return Block(Content(line, spans), Content(" "), Content.styled("↪", "$faint"), line_style="on $surface")

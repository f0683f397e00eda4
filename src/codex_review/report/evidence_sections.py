"""Formats tests, their results and edits as Markdown. Files and output are untrusted, so they are always fenced."""

from collections.abc import Iterator

from codex_review.debate.contracts import Contract
from codex_review.debate.evidence import Evidence
from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.report.escaping import escape_inline, format_code_block, format_code_span, get_fence_language
from codex_review.report.evidence import (
    describe_closure,
    describe_evidence,
    describe_result,
    format_command,
    format_edits_diff,
    get_closed_reproduced_findings,
    get_closure_reason,
    get_command_runs,
    get_draft_evidence,
    get_output_tail,
    resolve_evidence,
)
from codex_review.report.sections import (
    format_block_quote,
    format_finding_heading,
    format_list_item,
    format_section,
    join_paragraphs,
)
from codex_review.text import replace_control_characters

_MAX_OUTPUT_LINE_COUNT = 25


def format_evidence(state: ReviewState, finding: Finding, include_files: bool = True) -> str:
    """Return the evidence state of `finding` and its reason, followed by the test and the result of each run."""
    if state.is_plan:
        return ""
    evidence = resolve_evidence(state, finding)
    heading = f"**Evidence: {describe_evidence(state, finding, evidence)}.** {escape_inline(evidence.reason)}"
    return join_paragraphs(heading.rstrip(), *_format_reproduction(evidence, include_files))


def format_edits(state: ReviewState, contract: Contract) -> str:
    """Return the edits of `contract` as a diff, and whether they make the test pass."""
    if not contract.draft.edits:
        return ""
    evidence = get_draft_evidence(state, contract.draft)
    if evidence and evidence.state == "fix_verified":
        status = "fix verified" + (", recorded" if evidence.is_recorded else "")
    else:
        status = "not verified"
    return join_paragraphs(
        f"**Edits** ({status})",
        escape_inline(evidence.edits_error) if evidence else "",
        format_code_block(format_edits_diff(state, contract.draft), "diff"),
    )


def format_closed_reproductions(state: ReviewState) -> str:
    """Return the findings that were closed although their test fails, each with the reason."""
    items = (
        format_list_item(
            format_finding_heading(finding),
            f"{describe_closure(state, finding)}:",
            format_block_quote(get_closure_reason(finding)),
        )
        for finding in get_closed_reproduced_findings(state)
    )
    return format_section("**Closed although the test fails**", join_paragraphs(*items))


def _format_reproduction(evidence: Evidence, include_files: bool) -> Iterator[str]:
    if (reproduction := evidence.reproduction) is None:
        return
    for file in reproduction.files if include_files else ():
        yield f"Test file {format_code_span(file.path)}:"
        yield format_code_block(replace_control_characters(file.content), get_fence_language(file.path))
    yield f"Command: {format_code_span(format_command(reproduction.command))}"
    for run in get_command_runs(evidence):
        command = f" ({format_code_span(run.command)})" if run.is_control else ""
        yield f"{run.label}{command}: {escape_inline(describe_result(run.result))}"
        if run.is_output_relevant and (output := get_output_tail(run.result, _MAX_OUTPUT_LINE_COUNT)):
            yield format_code_block(output, "text")

"""Implements --quiet: the verdict line and the items that cause a non-zero exit code."""

from argparse import Namespace

from codex_review.cli.console import write_stderr, write_stdout
from codex_review.cli.output import is_stdout, write_report
from codex_review.debate.findings import Finding
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import FailureThreshold, is_more_severe
from codex_review.debate.verdict import format_failure
from codex_review.report.attention import format_headline, format_unverified_mark
from codex_review.text import collapse_whitespace, replace_control_characters


def write_quiet_output(arguments: Namespace, state_history: list[ReviewState]) -> None:
    """Write the report only if --output or --format requests it. If it takes stdout, the verdict goes to stderr."""
    state = state_history[-1]
    text = format_quiet_result(state, arguments.fail_on or state.start.settings.fail_on)
    is_report_requested = bool(arguments.output or arguments.format)
    if is_report_requested and is_stdout(arguments.output):
        write_stderr(text)
    else:
        write_stdout(text + "\n")
    for side, failure in state.failures.items():
        write_stderr(f"codex-review: {format_failure(side, failure.cause)} {failure.remedy}".rstrip())
    if is_report_requested:
        write_report(arguments, state_history)


def format_quiet_result(state: ReviewState, threshold: FailureThreshold) -> str:
    """The verdict line names any unread files and unfinished sides. No line starts with untrusted text."""
    lines = [f"Review {state.start.id}{' (reused)' if state.event.type == 'reused' else ''}: {format_headline(state)}"]
    if state.start.settings.is_demo:
        lines[0] += " This is a demo with scripted agents."
    if state.phase is ReviewPhase.FINISHED and threshold != "never":
        lines += [
            _format_finding(finding)
            for finding in state.get_findings_by_status("agreed", "unresolved")
            if finding.status == "unresolved" or not (state.is_plan or is_more_severe(threshold, finding.severity))
        ]
        lines += [f"{item.id} contract, unresolved: {item.draft.title}" for item in state.unresolved_contracts]
    return "\n".join(collapse_whitespace(replace_control_characters(line)) for line in lines)


def _format_finding(finding: Finding) -> str:
    citation = finding.citation
    status = ", unresolved" if finding.status == "unresolved" else ""
    location = f" {citation.path}:{citation.line}" if citation.line else f" {citation.path}"
    prefix = f"{finding.id} {finding.severity}{status}{location if citation.path else ''}"
    return f"{prefix}: {finding.title}{format_unverified_mark(finding)}"

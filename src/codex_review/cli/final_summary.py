"""Formats the text that is printed when a review ends: the outcome and the suggested next commands."""

from pathlib import Path

from codex_review.debate.coverage import is_coverage_complete
from codex_review.debate.retry_time import get_reset_timestamp
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CODEX, DISPLAY_NAMES, LOCAL, SIDES
from codex_review.debate.verdict import format_failure
from codex_review.report.attention import format_headline, list_downgrade_lines, list_question_lines
from codex_review.report.coverage import describe_coverage
from codex_review.report.evidence import describe_closure, format_evidence_counts, get_closed_reproduced_findings
from codex_review.storage.review_store import REPORT_FILE_NAME


def format_final_summary(state: ReviewState, review_directory: Path | None, output_options: str) -> str:
    """`output_options` is appended to each suggested `resume` command."""
    lines = [format_headline(state)]
    if previous_id := state.start.previous_review_id:
        lines.append(f"Continues review {previous_id}. {describe_coverage(state)}".rstrip())
    if evidence_counts := format_evidence_counts(state):
        lines.append(f"Evidence: {evidence_counts}.")
    lines += [f"Note: {describe_closure(state, finding)}." for finding in get_closed_reproduced_findings(state)]
    lines += [f"Note: {line}" for line in (*list_downgrade_lines(state), *list_question_lines(state))]
    for side, failure in state.failures.items():
        lines.append(format_failure(side, failure.cause))
        if failure.remedy:
            lines.append(f"  {failure.remedy}")

    rows = {"Report": str(review_directory / REPORT_FILE_NAME)} if review_directory and state.is_finished else {}
    rows |= _suggest_commands(state, output_options)
    label_width = max(map(len, rows), default=0) + 1
    lines += [f"{label + ':':<{label_width}} {value}" for label, value in rows.items()]
    return "\n".join(lines)


def _suggest_failure_commands(state: ReviewState, resume_command: str) -> dict[str, str]:
    commands = {}
    if get_reset_timestamp(state) is not None:
        commands["Retry at the reset"] = f"{resume_command} --wait"
    if CODEX in state.failures:
        commands["Change Codex's model"] = f"{resume_command} --model NAME"
    if LOCAL in state.failures:
        commands["Change the local model"] = f"{resume_command} --local-model NAME"
        commands["Change the local agent"] = f"{resume_command} --local PROGRAM"
    return commands


def _suggest_commands(state: ReviewState, output_options: str) -> dict[str, str]:
    """Return the commands that apply to `state`, by label."""
    review_id = state.start.id
    if state.start.settings.is_demo:
        return {"Replay": f"codex-review replay {review_id}", "Review your own code": "codex-review"}
    resume_command = f"codex-review resume {review_id}{output_options}"
    if not state.is_finished:
        return {"Resume": resume_command} | _suggest_failure_commands(state, resume_command)

    commands = {} if is_coverage_complete(state) else {"Read the unread pages": resume_command}
    if unresolved_ids := [
        *(finding.id for finding in state.get_findings_by_status("unresolved")),
        *(contract.id for contract in state.unresolved_contracts),
    ]:
        for side in SIDES:
            commands[f"Rule for {DISPLAY_NAMES[side]}"] = f"{resume_command} --rule {unresolved_ids[0]}={side}"
    if unresolved_ids or state.unfinished_sides:
        commands["More rounds"] = f"{resume_command} --more-rounds"
    elif state.is_plan and not state.plan_verdict:
        commands = {
            "Approve": f"{resume_command} --approve",
            "Reject": f"{resume_command} --reject",
            "Request changes": f"{resume_command} --note ''",
        }
    if state.are_contracts_skipped:
        commands["Add contracts"] = f"{resume_command} --contracts"
    if state.settled_contracts and state.plan_verdict != "rejected":
        commands["Implement"] = f"codex-review implement {review_id}"
    if state.get_findings_by_status("agreed") and not state.is_plan and is_coverage_complete(state):
        commands["Recheck the fixes"] = f"codex-review recheck {review_id}"
    return commands

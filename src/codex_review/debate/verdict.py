"""The result of a review as an exit code, as status counts and as a sentence."""

from collections import Counter
from collections.abc import Callable, Mapping

from codex_review.debate.continuity import is_continued_review
from codex_review.debate.coverage import get_unread_files, get_unread_pages, has_only_optional_files
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, SIDES, FailureThreshold, PendingReason, Side, is_more_severe
from codex_review.errors import STOPPED_EXIT_CODE, ReviewError
from codex_review.text import collapse_whitespace, format_count, format_truncated_list, replace_control_characters

_UNRESOLVED_EXIT_CODE = 3
_MAX_HEADLINE_PATH_COUNT = 5
_PENDING_DESCRIPTIONS: dict[PendingReason, str] = {
    "rejected_findings": "has not resent the findings of a rejected reply",
    "not_done": "has not finished its review",
    "note": "has not received the user's note",
    "question": "has not answered a question",
    "answer": "has not received the answer to its question",
}


def get_exit_code(state: ReviewState, threshold: FailureThreshold) -> int:
    """A consensus returns 1 if an agreed finding is at or above `threshold`, or if the user rejected the plan."""
    if state.phase is not ReviewPhase.FINISHED:
        return ReviewError.exit_code if state.failures else STOPPED_EXIT_CODE
    if threshold == "never":
        return 0
    if state.outcome == "unresolved":
        return _UNRESOLVED_EXIT_CODE
    if state.is_plan:
        return int(state.plan_verdict == "rejected")
    agreed_findings = state.get_findings_by_status("agreed")
    return int(any(not is_more_severe(threshold, finding.severity) for finding in agreed_findings))


def format_status_counts(state: ReviewState) -> str:
    """Return a summary such as "3 agreed (1 critical, 2 major), 1 withdrawn"."""
    agreed_findings = state.get_findings_by_status("agreed")
    parts = []
    if is_continued_review(state):
        inherited_count = sum(finding.is_inherited for finding in agreed_findings)
        parts = [
            f"{len(state.get_findings_by_status('fixed'))} fixed",
            f"{inherited_count} still open",
            f"{len(agreed_findings) - inherited_count} new",
        ]
    elif agreed_findings:
        counts = Counter(finding.severity for finding in agreed_findings)
        severity_counts = ", ".join(f"{count} {severity}" for severity, count in counts.items())
        parts = [f"{len(agreed_findings)} agreed ({severity_counts})"]
    for status in ("unresolved", "open", "contested", "withdrawn", "dismissed"):
        if findings := state.get_findings_by_status(status):
            inherited_count = sum(finding.is_inherited for finding in findings)
            suffix = f" ({inherited_count} inherited)" if inherited_count and state.start.mode != "recheck" else ""
            parts.append(f"{len(findings)} {'undecided' if status == 'open' else status}{suffix}")
    if state.unresolved_contracts:
        parts.append(f"{format_count(len(state.unresolved_contracts), 'contract')} unresolved")
    parts += describe_pending_reasons(state.unfinished_sides)
    return ", ".join(parts) or ("no findings" if state.phase is ReviewPhase.FINISHED else "no verdict")


def describe_pending_reasons(reasons: Mapping[Side, PendingReason]) -> list[str]:
    """Return one clause for each side, such as "Codex has not finished its review"."""
    return [f"{DISPLAY_NAMES[side]} {_PENDING_DESCRIPTIONS[reason]}" for side, reason in reasons.items()]


def describe_unread_files(
    state: ReviewState, max_count: int = 10, format_path: Callable[[str], str] = str
) -> list[str]:
    """Return one clause for each side with an unread page, such as "Codex has not read a.py, b.py"."""
    clauses = []
    for side in SIDES:
        if unread_pages := get_unread_pages(state, side):
            paths = format_truncated_list(list(map(format_path, get_unread_files(state, side))), max_count)
            clauses.append(f"{DISPLAY_NAMES[side]} has not read {paths or format_count(len(unread_pages), 'page')}")
    return clauses


def format_unreviewed_commits(state: ReviewState, max_count: int = 3) -> str:
    """Return the branch's commits that the scope omits, with up to `max_count` hashes, or "" if there are none."""
    if not (commits := state.start.scope.unreviewed_commits):
        return ""
    hashes = format_truncated_list([commit[:7] for commit in commits], max_count)
    return f"{format_count(len(commits), 'commit')} on this branch ({hashes})"


def format_failure(side: Side, cause: str) -> str:
    """Return `cause`, prefixed with the display name of `side` unless it already starts with that name."""
    return cause if cause.startswith(DISPLAY_NAMES[side]) else f"{DISPLAY_NAMES[side]}: {cause}"


def format_outcome(state: ReviewState, escape_path: Callable[[str], str] = str) -> str:
    """Return the outcome, the unread files of a finished review and the scope warning, as one line.

    The paths are its only untrusted text. A caller that renders markup must supply `escape_path`.
    """

    def format_path(path: str) -> str:
        return escape_path(collapse_whitespace(replace_control_characters(path)))

    clauses = describe_unread_files(state, _MAX_HEADLINE_PATH_COUNT, format_path) if state.is_finished else []
    sentences = (_describe_outcome(state), *(f"{clause}." for clause in clauses), format_scope_warning(state))
    return " ".join(filter(None, sentences))


def format_reuse_notice(state: ReviewState) -> str:
    return (
        f"Reusing review {state.start.id}: the content and options are the same, so no model was called. "
        "--full reviews again."
    )


def format_scope_warning(state: ReviewState) -> str:
    commits = format_unreviewed_commits(state)
    return commits and f"Not reviewed: {commits}. To include the branch's commits, use --base REF."


def _describe_outcome(state: ReviewState) -> str:
    match state.outcome:
        case "failed":
            names = " and ".join(DISPLAY_NAMES[side] for side in state.failures)
            return f"The review failed, so there is no verdict: the request to {names} failed."
        case "stopped" if state.is_stopped:
            return "The review was stopped before it finished, so there is no verdict."
        case "stopped":
            return "The review was interrupted or is still running, so there is no verdict."
        case "unresolved" if state.has_unread_pages and not state.has_unresolved_items:
            return f"Incomplete coverage: {format_status_counts(state)}."
        case "unresolved":
            return f"No full consensus: {format_status_counts(state)}."
    if state.is_plan:
        step_count = format_count(len(state.plan_steps) - 1, "step")
        decision = f" The user {state.plan_verdict} it." if state.plan_verdict else ""
        return f"Consensus on a plan of {step_count}, with {format_status_counts(state)}.{decision}"
    if has_only_optional_files(state):
        reason = "the change has only lock files, generated files or renames"
        return f"Consensus: {format_status_counts(state)}. Nothing needed reading: {reason}."
    return f"Consensus: {format_status_counts(state)}."

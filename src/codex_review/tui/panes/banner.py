"""The lines below the header: the status of the review, and whatever else needs attention."""

__lazy_modules__ = [
    "codex_review.debate.attention",
    "codex_review.debate.coverage",
    "codex_review.debate.scheduler",
    "codex_review.debate.state",
    "codex_review.debate.verdict",
    "codex_review.report.countdown",
    "codex_review.report.coverage",
    "codex_review.report.evidence",
    "codex_review.report.settled_findings",
]

import time
from typing import NamedTuple

from textual.content import Content

from codex_review.debate.attention import (
    DowngradedFinding,
    get_downgraded_findings,
    get_remaining_work,
    get_unanswered_questions,
)
from codex_review.debate.coverage import has_only_optional_files, is_coverage_complete
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.scheduler import get_pending_reasons
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, USER
from codex_review.debate.verdict import (
    describe_pending_reasons,
    describe_unread_files,
    format_failure,
    format_status_counts,
)
from codex_review.report.countdown import format_countdown
from codex_review.report.coverage import NOTHING_TO_READ_MESSAGE, list_optional_files
from codex_review.report.evidence import describe_closure, format_evidence_counts, get_closed_reproduced_findings
from codex_review.report.settled_findings import format_settled_findings, has_final_findings
from codex_review.text import collapse_whitespace, format_count, format_truncated_list
from codex_review.tui.panes.discussion import get_warnings
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.hints import create_key_hint
from codex_review.tui.widgets.rendering import justify_line

_MAX_TEXT_LENGTH = 500
_MAX_LISTED_FILE_COUNT = 3
_DISCUSSION_HINT = create_key_hint("6", "read", "pane(6)")
_REPORT_HINT = create_key_hint("r", "report", "report")
_OPEN_HINT = create_key_hint("o", "open", "open")
_RULE_HINT = create_key_hint("o", "rule", "open")
_PLAN_HINT = create_key_hint("p", "rule on the plan", "plan")


class _Banner(NamedTuple):
    label: str
    color: str
    text: str
    key_hint: Content


def render_banner(view: ViewModel, width: int) -> list[Content]:
    if (state := view.state) is None:
        return []
    banners = (
        _get_status_banner(view, state),
        _get_question_banner(state),
        _get_unread_banner(state),
        _get_downgrade_banner(state),
        _get_closure_banner(state),
        _get_warning_banner(state),
    )
    return [_render_banner_line(banner, width) for banner in banners if banner]


def format_progress(state: ReviewState) -> str:
    """Return the finding counts, followed by the number of plan steps or settled contracts."""
    status_counts = format_status_counts(state)
    if state.is_plan and state.plan_steps:
        return f"{status_counts} · {format_count(len(state.plan_steps) - 1, 'step')}"
    if settled_count := len(state.settled_contracts):
        return f"{status_counts} · {format_count(settled_count, 'contract')} settled"
    return status_counts


def format_pending_reasons(state: ReviewState) -> str:
    return " ".join(f"{clause}." for clause in describe_pending_reasons(get_pending_reasons(state)))


def _render_banner_line(banner: _Banner, width: int) -> Content:
    label = f" {banner.label} ", f"bold $background on {banner.color}"
    text = collapse_whitespace(banner.text[:_MAX_TEXT_LENGTH]), banner.color
    return justify_line(Content.assemble(label, " ", text), banner.key_hint + " ", width)


def _get_status_banner(view: ViewModel, state: ReviewState) -> _Banner | None:
    if state.failures and view.retry_timestamp is not None:
        return _Banner("‖ WAITING", "$warning", format_countdown(view.retry_timestamp, time.time()), _OPEN_HINT)
    if state.failures:
        side, failure = next(iter(state.failures.items()))
        return _Banner("✗ FAILED", "$error", f"No verdict. {format_failure(side, failure.cause)}", _OPEN_HINT)
    if view.is_halted:
        return _get_halted_banner(view, state)
    if state.phase is ReviewPhase.PAUSED:
        key_hint = _OPEN_HINT if view.read_only_reason else _RULE_HINT
        return _Banner("▲ DEADLOCK", "$warning", _describe_deadlock(state), key_hint)
    if state.phase is ReviewPhase.FINISHED:
        return _get_outcome_banner(state)
    if state.is_stalled:
        finding_ids = format_truncated_list([finding.id for finding in state.debated_findings], 5)
        text = f"Both sides repeat their positions on {finding_ids}. A ruling ends the dispute."
        return _Banner("▲ STALLED", "$warning", text, Content() if view.read_only_reason else _RULE_HINT)
    return _get_settled_banner(state)


def _get_halted_banner(view: ViewModel, state: ReviewState) -> _Banner:
    label = "■ STOPPED" if state.is_stopped else "■ INTERRUPTED"
    outcome = "No verdict: a deadlock needs a ruling." if state.phase is ReviewPhase.PAUSED else "No verdict."
    next_step = f"Resume: w, or codex-review resume {state.start.id}" if view.has_project else "The journal ends here."
    return _Banner(label, "$warning", f"{outcome} {next_step}", _REPORT_HINT)


def _describe_deadlock(state: ReviewState) -> str:
    if open_count := len(state.debated_findings) + len(state.contracts_at_round_limit):
        return f"Round limit reached with {format_count(open_count, 'item')} open."
    return format_pending_reasons(state) or "Add more rounds or finish the review."


def _get_outcome_banner(state: ReviewState) -> _Banner:
    progress = " · ".join(filter(None, (format_progress(state), format_evidence_counts(state))))
    key_hint = _PLAN_HINT if state.is_plan and not state.plan_verdict else _REPORT_HINT
    if state.plan_verdict == "rejected":
        return _Banner("✗ PLAN REJECTED", "$error", progress, key_hint)
    if not is_coverage_complete(state):
        return _Banner("! INCOMPLETE", "$error", f"In the code that was read: {progress}", key_hint)
    if state.outcome == "unresolved":
        return _Banner("! UNRESOLVED", "$error", progress, key_hint)
    remaining_work = get_remaining_work(state)
    if remaining_work.fix_count:
        return _Banner(f"▲ {remaining_work.fix_count:,} TO FIX", "$warning", progress, key_hint)
    if remaining_work.unanswered_question_count:
        return _Banner(f"? {remaining_work.unanswered_question_count:,} UNANSWERED", "$warning", progress, key_hint)
    if has_only_optional_files(state) and not state.findings:
        text = f"{NOTHING_TO_READ_MESSAGE}: {format_truncated_list(list_optional_files(state), _MAX_LISTED_FILE_COUNT)}"
        return _Banner("○ NO CODE", "$primary", text, key_hint)
    symbol, color = ("=", "$primary") if remaining_work or _has_optional_work(state) else ("✓", "$success")
    if state.plan_verdict:
        return _Banner(f"{symbol} PLAN APPROVED", color, progress, key_hint)
    text = progress if state.findings or state.start.previous_review_id else "Neither agent found anything."
    return _Banner(f"{symbol} CONSENSUS", color, text, key_hint)


def _has_optional_work(state: ReviewState) -> bool:
    """Return whether a plan awaits its verdict, a minor finding stands, or a closed finding's test fails."""
    if state.is_plan:
        return not state.plan_verdict
    return bool(state.get_findings_by_status("agreed", "contested") or get_closed_reproduced_findings(state))


def _get_settled_banner(state: ReviewState) -> _Banner | None:
    if not has_final_findings(state):
        return None
    return _Banner("● FINDINGS SETTLED", "$primary", format_settled_findings(state), _REPORT_HINT)


def _get_unread_banner(state: ReviewState) -> _Banner | None:
    """During the blind review, the header shows the progress instead."""
    if state.phase is ReviewPhase.BLIND or not (clauses := describe_unread_files(state, _MAX_LISTED_FILE_COUNT)):
        return None
    return _Banner("! UNREAD", "$warning", ". ".join(clauses), create_key_hint("6", "details", "pane(6)"))


def _get_closure_banner(state: ReviewState) -> _Banner | None:
    if not (findings := get_closed_reproduced_findings(state)):
        return None
    text = " ".join(f"{describe_closure(state, finding)}." for finding in findings)
    return _Banner("◆ TEST FAILS", "$warning", text, _REPORT_HINT)


def _get_downgrade_banner(state: ReviewState) -> _Banner | None:
    if not (downgrades := get_downgraded_findings(state)):
        return None
    return _Banner("↓ DOWNGRADED", "$muted", ", ".join(map(_describe_downgrade, downgrades)), _REPORT_HINT)


def _describe_downgrade(downgrade: DowngradedFinding) -> str:
    finding = downgrade.finding
    result = finding.status if finding.status in ("withdrawn", "contested") else finding.severity
    return f"{finding.id} {downgrade.previous_severity} → {result}"


def _get_question_banner(state: ReviewState) -> _Banner | None:
    """Return the latest question of an agent that has no answer, unless the user has just sent a note."""
    questions = get_unanswered_questions(state)
    if not questions or (state.log[-1].speaker == USER and state.log[-1].message):
        return None
    question = questions[-1]
    count_prefix = f"(+{len(questions) - 1}) " if len(questions) > 1 else ""
    label = f"? {DISPLAY_NAMES[question.side].upper()} ASKS"
    return _Banner(label, f"${question.side}", count_prefix + question.text, _DISCUSSION_HINT)


def _get_warning_banner(state: ReviewState) -> _Banner | None:
    if not (warnings := get_warnings(state)):
        return None
    count_prefix = f"(+{len(warnings) - 1}) " if len(warnings) > 1 else ""
    return _Banner("! NOTE", "$warning", count_prefix + warnings[-1], _DISCUSSION_HINT)

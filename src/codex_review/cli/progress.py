"""Formats a review's events as progress lines.

No line starts with text from an agent or a repository, because CI systems interpret some log lines as commands.
"""

# The headless runner installs its signal handlers before pydantic is loaded.
__lazy_modules__ = [
    "codex_review.debate",
    "codex_review.debate.reply_reducer",
    "codex_review.debate.scheduler",
    "codex_review.debate.log",
    "codex_review.debate.state",
    "codex_review.debate.verdict",
    "codex_review.report.attention",
    "codex_review.report.coverage",
    "codex_review.report.evidence",
    "codex_review.report.reviewers",
    "codex_review.report.settled_findings",
    "codex_review.report.summary",
]

from collections.abc import Iterator, Mapping

from codex_review.debate import events
from codex_review.debate.coverage import (
    get_inherited_files,
    get_pages,
    get_shard_progress,
    get_unread_pages,
    has_only_optional_files,
)
from codex_review.debate.log import LogEntry
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.reply_reducer import format_blocked_notice
from codex_review.debate.scheduler import get_pending_reasons
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, USER, Side, get_other_side
from codex_review.debate.verdict import describe_pending_reasons, format_reuse_notice
from codex_review.report.attention import format_unverified_mark, list_downgrade_lines
from codex_review.report.coverage import (
    NOTHING_TO_READ_MESSAGE,
    is_follow_up,
    list_optional_files,
)
from codex_review.report.evidence import describe_evidence, get_running_test_ids
from codex_review.report.reviewers import describe_change
from codex_review.report.settled_findings import format_settled_findings, has_final_findings
from codex_review.report.summary import describe_reviewers
from codex_review.text import collapse_whitespace, format_count, format_truncated_list

MAX_QUOTED_TEXT_LENGTH = 300
MAX_CHANGE_COUNT = 8
MAX_LOG_ENTRIES_PER_EVENT = 3


def describe_latest_event(state: ReviewState, previous_state: ReviewState | None = None) -> list[str]:
    """Return the progress lines for `state.event`, which followed `previous_state`, and for its effects."""
    lines = list(_describe_event(state, previous_state or state))
    for entry in state.log[-MAX_LOG_ENTRIES_PER_EVENT:]:
        if entry.sequence_number == state.sequence_number:
            lines += _describe_log_entry(state, entry)
    if has_final_findings(state) and not (previous_state and has_final_findings(previous_state)):
        lines.append(f"Findings settled: {format_settled_findings(state)}")
        lines += [f"Round {state.round}: {line}" for line in list_downgrade_lines(state)]
    previous_test_ids = get_running_test_ids(previous_state) if previous_state else ()
    if new_test_ids := [test_id for test_id in get_running_test_ids(state) if test_id not in previous_test_ids]:
        lines.append(f"Round {state.round}: Testing {format_truncated_list(new_test_ids)}")
    return [collapse_whitespace(line) for line in lines]


def format_heartbeat(
    state: ReviewState, last_activity_time: Mapping[Side, float], last_activity_text: Mapping[str, str], now: float
) -> list[str]:
    """Return one status line for each side that has a turn in progress, and one for the running tests."""
    test_ids = get_running_test_ids(state)
    lines = [f"Still testing {format_truncated_list(test_ids)}"] if test_ids else []
    for side in state.active_sides:
        start_time = min(turn.start_time for turn in state.get_turns(side))
        idle_seconds = now - last_activity_time.get(side, start_time)
        line = (
            f"{DISPLAY_NAMES[side]} is {now - start_time:.0f} s into its turn, last activity {idle_seconds:.0f} s ago"
        )
        if state.phase is ReviewPhase.BLIND and (shards := get_shard_progress(state, side)):
            line += f", {sum(shard.status == 'finished' for shard in shards)} of {len(shards)} shards finished"
        activity_text = last_activity_text.get(side)
        lines.append(f"{line}: {activity_text}" if activity_text else line)
    return lines


def format_agent_name(side: Side, shard: int | None) -> str:
    """Return a name such as "Codex" or "Codex (shard 2)". The displayed shard numbers start at 1."""
    return DISPLAY_NAMES[side] + ("" if shard is None else f" (shard {shard + 1})")


def _describe_event(state: ReviewState, previous_state: ReviewState) -> Iterator[str]:
    prefix = f"Round {state.round}:"
    match event := state.event:
        case events.Started():
            yield from _describe_start(state)
        case events.AgentEvent():
            name = format_agent_name(event.side, event.shard)
            if predicate := _describe_agent_event(state, previous_state, event):
                yield f"{prefix} {name}{predicate}"
            if isinstance(event, events.Replied) and (notice := format_blocked_notice(event)):
                yield f"Note: {notice}"
        case events.EvidenceRecorded():
            yield from (f"{prefix} {line}" for line in _describe_test_result(state, event))
        case events.Paused():
            yield from (f"{prefix} {line}" for line in _describe_pause(state))
        case events.RulingUndone():
            yield f"{prefix} {DISPLAY_NAMES[USER]}: {event.id} ruling undone"
        case events.Resumed():
            new_changes = (item for item in state.reviewer_changes if item.sequence_number == state.sequence_number)
            yield from (f"{prefix} {describe_change(state, change)}" for change in new_changes)
        case events.Notice():
            yield f"Note: {event.text}"
        case events.Reused():
            yield format_reuse_notice(state)
        case events.FilesChanged():
            yield f"Changed during the review: {format_truncated_list(event.paths)}"


def _describe_agent_event(state: ReviewState, previous_state: ReviewState, event: events.AgentEvent) -> str:
    """Return the text that follows the agent's name, or "" if `event` has no progress line."""
    page_count = len(get_pages(state, event.shard))
    unread_count = len(get_unread_pages(state, event.side, event.shard))
    match event:
        case events.TurnStarted() if is_follow_up(state, event.side, event.shard):
            return f" is sent back to {format_count(unread_count, 'unread page')}"
        case events.TurnStarted():
            return " is reviewing blind" if state.phase is ReviewPhase.BLIND else " is answering"
        case events.Replied() if (
            get_unread_pages(previous_state, event.side, event.shard)
            and previous_state.get_shards(event.side)[event.shard or 0].remaining_turn_count
        ):
            return f" has read {page_count - unread_count:,} of {format_count(page_count, 'page')}"
        case events.Replied() if state.buffered_reply is event:
            return f" has answered, waiting for {DISPLAY_NAMES[get_other_side(event.side)]}"
        case events.ReplyRejected():
            return f"'s reply is invalid: {' '.join(event.validation_errors)[:MAX_QUOTED_TEXT_LENGTH]}"
        case events.ConversationLost():
            return "'s conversation is lost; starting a new one with the history"
        case events.TurnFailed() if event.side not in state.failures:
            return " is rate limited; the remaining shards run one at a time"
        case events.TurnFailed():
            return " failed"
    return ""


def _describe_test_result(state: ReviewState, event: events.EvidenceRecorded) -> Iterator[str]:
    evidence, finding = event.evidence, state.get_finding(event.id)
    if finding and (evidence.reproduction or evidence.state != "none"):
        yield f"{finding.id} {describe_evidence(state, finding, evidence)}: {evidence.reason[:MAX_QUOTED_TEXT_LENGTH]}"
    if finding and evidence.edits_error:
        yield f"{finding.id} edits fail: {evidence.edits_error[:MAX_QUOTED_TEXT_LENGTH]}"


def _describe_start(state: ReviewState) -> Iterator[str]:
    scope = state.start.scope
    yield f"Review {state.start.id}: {scope.label}, {format_count(len(scope.files), 'file')}"
    if scope.files:
        yield f"Files: {format_truncated_list(scope.files)}"
    if optional_files := list_optional_files(state):
        label = NOTHING_TO_READ_MESSAGE if has_only_optional_files(state) else "Not required reading"
        yield f"{label}: {format_truncated_list(optional_files)}"
    if inherited_files := get_inherited_files(state):
        yield f"Coverage inherited from {state.start.previous_review_id}: {format_truncated_list(inherited_files)}"
    if pages := get_pages(state):
        shard_suffix = f" in {state.shard_count} shards" if state.shard_count > 1 else ""
        yield f"To read: {format_count(len(pages), 'page')}{shard_suffix}"
    yield f"Reviewers: {describe_reviewers(state).replace('`', '')}"
    if scope.hidden_files:
        yield f"Hidden from both: {format_truncated_list(scope.hidden_files)}"
    if scope.excluded_files:
        descriptions = [f"{path} ({reason})" for path, reason in scope.excluded_files.items()]
        yield f"Left out: {format_truncated_list(descriptions)}"


def _describe_pause(state: ReviewState) -> Iterator[str]:
    open_ids = [
        *(finding.id for finding in state.debated_findings),
        *(contract.id for contract in state.contracts_at_round_limit),
    ]
    yield "the round limit is reached" + (f", with {format_truncated_list(open_ids)} open" if open_ids else "")
    yield from describe_pending_reasons(get_pending_reasons(state))


def _describe_log_entry(state: ReviewState, entry: LogEntry) -> Iterator[str]:
    prefix = f"Round {entry.round}: {DISPLAY_NAMES[entry.speaker]}"
    yield f"{prefix}: {_format_changes(state, entry)}"
    for question in entry.questions:
        yield f"{prefix} asks: {question[:MAX_QUOTED_TEXT_LENGTH]}"


def _format_changes(state: ReviewState, entry: LogEntry) -> str:
    if not entry.changes:
        return "sent a note" if entry.speaker == USER else "no findings" if entry.is_blind else "no changes"
    descriptions = [
        f"{change.id} {change.description}".strip() + format_unverified_mark(state.get_finding(change.id))
        for change in entry.changes[:MAX_CHANGE_COUNT]
    ]
    if omitted_count := len(entry.changes) - len(descriptions):
        descriptions.append(f"and {omitted_count:,} more")
    return "; ".join(descriptions)

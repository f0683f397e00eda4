"""Applies a blind reply. A side's findings enter the state together, when its last shard has finished."""

from dataclasses import replace

from codex_review.debate.coverage import get_pages, get_unread_pages
from codex_review.debate.events import Replied
from codex_review.debate.log import LogEntry
from codex_review.debate.position_reducer import apply_positions
from codex_review.debate.reply_merger import compute_finding_key, merge_follow_up, merge_shard_results
from codex_review.debate.reply_reducer import apply_reply, format_blocked_notice
from codex_review.debate.shards import replace_agent_state, replace_shard
from codex_review.debate.state import MAX_FOLLOW_UP_COUNT, ReviewState, Shard
from codex_review.debate.turns import Failure
from codex_review.debate.types import Side, is_more_severe
from codex_review.debate.validation import get_last_finding_number
from codex_review.text import format_count


def apply_blind_reply(state: ReviewState, event: Replied, prompt_state: ReviewState) -> ReviewState:
    side = event.side
    is_only_reply = event.shard is None and state.get_shards(side)[0].result is None
    state = _record_shard_reply(state, event)
    shards = state.get_shards(side)
    if any(shard.remaining_turn_count for shard in shards):
        return state
    if (pages := get_pages(state)) and not state.read_pages.get(side):
        failure = Failure(
            kind="unread",
            cause=f"The agent read none of the required pages ({format_count(len(pages), 'page')}).",
            remedy="Retry the turn, or select a more capable model. Its findings so far are kept.",
        )
        return replace_agent_state(state, side, None, replace(state.agent_states[side], failure=failure))

    results = [shard.result for shard in shards if shard.result]
    state = replace(state, shards={**state.shards, side: (Shard(remaining_turn_count=0),) * len(shards)})
    if is_only_reply:
        return apply_reply(state, event, prompt_state)
    last_number = get_last_finding_number(state, side)
    if side in state.pending_blind_sides:
        merged = merge_shard_results(results, last_number, keep_first_ids=True)
        state = apply_reply(state, merged, prompt_state)
    else:
        results = [_remove_recorded_findings(state, result) for result in results]
        merged = merge_shard_results(results, last_number, keep_first_ids=False)
        state = _apply_late_reply(state, merged)
    agent_state = state.agent_states[side]
    unsent_ids = (*agent_state.unsent_finding_ids, *(finding.id for finding in merged.reply.findings))
    return replace_agent_state(state, side, None, replace(agent_state, unsent_finding_ids=unsent_ids))


def answers_inherited_findings(state: ReviewState, side: Side, shard: int | None) -> bool:
    """In a recheck, only the main conversation gives blind positions on the inherited findings."""
    return state.is_main_conversation(side, shard)


def _record_shard_reply(state: ReviewState, event: Replied) -> ReviewState:
    side, index = event.side, event.shard or 0
    shard = state.get_shards(side)[index]
    unread_pages = {page.number for page in get_unread_pages(state, side, index)}
    new_pages = unread_pages.intersection(event.read_pages)
    if new_pages:
        state = replace(
            state, read_pages={**state.read_pages, side: state.read_pages.get(side, frozenset()) | new_pages}
        )
    if new_pages == unread_pages:
        remaining_turn_count = 0
    else:
        remaining_turn_count = MAX_FOLLOW_UP_COUNT if new_pages else shard.remaining_turn_count - 1
    if not answers_inherited_findings(state, side, event.shard):
        event = _select_findings(event, {finding.id for finding in event.reply.findings})
    result = merge_follow_up(shard.result, event) if shard.result else event
    return replace_shard(state, side, index, replace(shard, result=result, remaining_turn_count=remaining_turn_count))


def _remove_recorded_findings(state: ReviewState, event: Replied) -> Replied:
    """Return `event` without the findings that its side already reported with at least the same severity."""
    severities = {
        compute_finding_key(record.title, record.citation): record.severity
        for finding in state.findings.values()
        for record in finding.records
        if record.side == event.side and record.is_blind
    }
    new_ids = set()
    for finding in event.reply.findings:
        severity = severities.get(compute_finding_key(finding.title, event.finding_citations.get(finding.id)))
        if severity is None or is_more_severe(finding.severity, severity):
            new_ids.add(finding.id)
    return _select_findings(event, new_ids)


def _select_findings(event: Replied, finding_ids: set[str]) -> Replied:
    """Return `event` with only the findings in `finding_ids`, and the positions that refer only to those."""
    findings = tuple(finding for finding in event.reply.findings if finding.id in finding_ids)
    positions = tuple(
        position
        for position in event.reply.positions
        if position.id in finding_ids and (position.stance != "duplicate" or position.duplicate_of in finding_ids)
    )
    reply = event.reply.model_copy(update={"findings": findings, "positions": positions})
    return event.model_copy(update={"reply": reply})


def _apply_late_reply(state: ReviewState, event: Replied) -> ReviewState:
    """Add the result of reopened shards to a debate that has already started. New findings get new rounds."""
    side, reply = event.side, event.reply
    if reply.findings:
        round_limit = max(state.round_limit, len(state.finding_rounds) + state.start.settings.max_rounds)
        state = replace(state, is_concluded=False, round_limit=round_limit)
    blind_state, changes = apply_positions(replace(state, pending_blind_sides=(side,)), event)
    entry = LogEntry(
        speaker=side,
        sequence_number=state.sequence_number,
        round=state.round,
        message=reply.message,
        changes=tuple(changes),
        questions=tuple(question for question in reply.questions if question.strip()),
        is_blind=True,
        is_done=next(entry.is_done for entry in reversed(state.log) if entry.speaker == side),
    )
    notices = tuple(dict.fromkeys(filter(None, (*state.notices, format_blocked_notice(event)))))
    return replace(blind_state, pending_blind_sides=(), log=(*state.log, entry), notices=notices)

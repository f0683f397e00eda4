"""Applies an accepted reply to the state."""

from dataclasses import replace

from codex_review.debate.contract_reducer import apply_drafts, apply_judgements, reopen_plan
from codex_review.debate.cross_examination import apply_concurrent_positions
from codex_review.debate.events import Replied
from codex_review.debate.evidence_reducer import apply_reproductions
from codex_review.debate.findings import ThreadMessage
from codex_review.debate.log import LogChange, LogEntry
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.position_reducer import apply_positions
from codex_review.debate.scheduler import (
    accepts_contracts,
    get_pending_work,
    get_questioned_findings,
    get_unread_question_ids,
)
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, CONTRACT_JUDGE, DISPLAY_NAMES, LOCAL, ROUND_LAST_SIDE, SIDES


def apply_reply(state: ReviewState, event: Replied, prompt_state: ReviewState) -> ReviewState:
    """`prompt_state` is the state from which the prompt was built. `state` also has the user's decisions since then."""
    if state.phase is ReviewPhase.CROSS_EXAMINATION:
        return _apply_cross_examination_reply(state, event, prompt_state)
    next_state, finding_changes = apply_positions(state, event)
    if state.is_plan and not state.is_concluded and _get_agreed_ids(next_state) - _get_agreed_ids(state):
        next_state = reopen_plan(next_state)
    contract_changes: list[LogChange] = []
    if accepts_contracts(prompt_state) and event.side == CONTRACT_DRAFTER:
        next_state, contract_changes = apply_drafts(next_state, event.reply.contracts)
    elif accepts_contracts(prompt_state):
        next_state, contract_changes = apply_judgements(next_state, event.reply.contract_positions, prompt_state)
    next_state, test_changes = apply_reproductions(next_state, event, prompt_state)
    if get_questioned_findings(prompt_state, event.side):
        return _apply_answers(next_state, event, prompt_state, [*finding_changes, *contract_changes, *test_changes])
    return _log_reply(next_state, event, prompt_state, finding_changes, contract_changes, test_changes)


def _apply_answers(
    state: ReviewState, event: Replied, prompt_state: ReviewState, changes: list[LogChange]
) -> ReviewState:
    """Append the answers to their threads and log the answer turn, which changes no round count or turn order."""
    side, reply = event.side, event.reply
    questioned_ids = {finding.id for finding in get_questioned_findings(prompt_state, side)}
    findings, answer_changes = dict(state.findings), []
    for answer in reply.answers:
        if answer.text.strip() and prompt_state.resolve_alias(answer.id) in questioned_ids:
            finding = findings[state.resolve_alias(answer.id)]
            message = ThreadMessage(
                side,
                answer.text,
                state.sequence_number,
                state.round,
                prompt_sequence_number=prompt_state.sequence_number,
            )
            findings[finding.id] = replace(finding, thread=(*finding.thread, message))
            answer_changes.append(LogChange(finding.id, "answered", answer.text))
    # `questions` and `done` must not schedule a debate turn, which could reach the round limit.
    entry = LogEntry(
        speaker=side,
        sequence_number=state.sequence_number,
        round=state.round,
        message="\n\n".join(text for text in (reply.message, *reply.questions) if text.strip()),
        changes=(*answer_changes, *changes),
        is_done=next((entry.is_done for entry in reversed(state.log) if entry.speaker == side), True),
    )
    notices = tuple(dict.fromkeys(filter(None, (*state.notices, format_blocked_notice(event)))))
    return replace(
        state, findings=findings, log=(*state.log, _add_peer_answers(entry, event, prompt_state)), notices=notices
    )


def _apply_cross_examination_reply(state: ReviewState, event: Replied, prompt_state: ReviewState) -> ReviewState:
    """Buffer `event` if the other side's reply is outstanding. Otherwise apply the replies and end the round."""
    if pending_sides := tuple(side for side in state.pending_cross_examination_sides if side != event.side):
        return replace(state, pending_cross_examination_sides=pending_sides, buffered_reply=event)
    events = sorted(filter(None, (state.buffered_reply, event)), key=lambda replied: SIDES.index(replied.side))
    state, changes = apply_concurrent_positions(state, events)
    for replied in events:
        state = _log_reply(state, replied, prompt_state, changes[replied.side], contract_changes=[], test_changes=[])
    return replace(
        state,
        pending_cross_examination_sides=(),
        cross_examination_state=None,
        buffered_reply=None,
        last_side=ROUND_LAST_SIDE,
    )


def _log_reply(
    state: ReviewState,
    event: Replied,
    prompt_state: ReviewState,
    finding_changes: list[LogChange],
    contract_changes: list[LogChange],
    test_changes: list[LogChange],
) -> ReviewState:
    """Append the log entry of `event`, and count its round."""
    side, reply, is_blind = event.side, event.reply, state.phase is ReviewPhase.BLIND
    reply_entry = LogEntry(
        speaker=side,
        sequence_number=state.sequence_number,
        round=state.round,
        message=reply.message,
        changes=(*finding_changes, *contract_changes, *test_changes),
        questions=tuple(question for question in reply.questions if question.strip()),
        is_blind=is_blind,
        is_done=reply.done,
    )
    log = (*state.log, reply_entry if is_blind else _add_peer_answers(reply_entry, event, prompt_state))
    if is_blind:  # the log must not depend on which blind review finished first
        log = tuple(sorted(log, key=lambda entry: entry.speaker != LOCAL))
    is_finding_round = not state.is_concluded and bool(
        finding_changes
        or reply_entry.questions
        or not reply.done
        or get_pending_work(prompt_state, side).requires_debate
    )
    is_contract_round = side == CONTRACT_JUDGE and bool(contract_changes)
    return replace(
        state,
        log=log,
        notices=tuple(dict.fromkeys(filter(None, (*state.notices, format_blocked_notice(event))))),
        pending_blind_sides=tuple(pending_side for pending_side in state.pending_blind_sides if pending_side != side),
        is_cross_examination_due=is_blind and state.round == 1,
        last_side=state.last_side if is_blind else side,
        finding_rounds=state.finding_rounds | {state.round} if is_finding_round else state.finding_rounds,
        contract_rounds=state.contract_rounds | {state.round} if is_contract_round else state.contract_rounds,
    )


def _add_peer_answers(entry: LogEntry, event: Replied, prompt_state: ReviewState) -> LogEntry:
    """Return `entry` with the answers to the other side's questions, and the IDs of those that have none."""
    question_ids = get_unread_question_ids(prompt_state, event.side)
    answers = {item.id: item.text for item in event.reply.answers if item.id in question_ids and item.text.strip()}
    return replace(
        entry,
        message="\n\n".join(filter(None, (entry.message, *answers.values()))),
        is_answer=bool(question_ids),
        skipped_question_ids=tuple(question_id for question_id in question_ids if question_id not in answers),
    )


def format_blocked_notice(event: Replied) -> str:
    """Return the notice for the `blocked` field of an accepted reply, or "" if there is none."""
    reason = event.reply.blocked_reason
    return reason and f"{DISPLAY_NAMES[event.side]} could not read all of the work: {reason}"


def _get_agreed_ids(state: ReviewState) -> set[str]:
    return {record.id for finding in state.get_findings_by_status("agreed") for record in finding.records}

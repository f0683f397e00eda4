"""The reducer: computes the next ReviewState from the current state and one event."""

from dataclasses import replace

from codex_review.debate import events
from codex_review.debate.cross_examination import start_cross_examination
from codex_review.debate.decisions import apply_decision
from codex_review.debate.evidence_reducer import apply_evidence, synchronize_evidence
from codex_review.debate.inheritance import add_inherited_findings
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.rejected_findings import extract_findings, find_omitted_findings
from codex_review.debate.reply_reducer import apply_reply
from codex_review.debate.scheduler import get_pending_reasons, starts_new_round
from codex_review.debate.shard_reducer import apply_blind_reply
from codex_review.debate.shards import create_prompt_state, get_job_limit, is_blind_turn, replace_agent_state
from codex_review.debate.state import ReviewState, Turn
from codex_review.debate.turns import Conversation
from codex_review.debate.types import MIN_ROUND_LIMIT, USER


def create_initial_state(start: events.Started) -> ReviewState:
    state = ReviewState(start=start, event=start, round_limit=max(start.settings.max_rounds, MIN_ROUND_LIMIT))
    return add_inherited_findings(state if start.requires_agents else replace(state, pending_blind_sides=()))


def apply_event(state: ReviewState, event: events.SubsequentEvent) -> ReviewState:
    """Raises InvalidInputError for a decision that `state` does not allow, and ValueError for an event out of order."""
    elapsed_seconds = state.elapsed_seconds
    is_active = state.active_sides or (state.pending_test_ids and not (state.is_stopped or state.failures))
    if is_active and not isinstance(event, events.Resumed):  # excludes the time between a crash and a resume
        elapsed_seconds += max(event.timestamp - state.event.timestamp, 0)
    state = replace(state, event=event, sequence_number=state.sequence_number + 1, elapsed_seconds=elapsed_seconds)
    match event:
        case events.EvidenceRecorded():
            return synchronize_evidence(apply_evidence(state, event))
        case events.Paused():
            return replace(state, is_paused=True)
        case events.Finished():
            return _finish_review(state)
        case events.Stopped():
            return replace(state, is_stopped=True)
        case events.Notice():
            return replace(state, notices=tuple(dict.fromkeys((*state.notices, event.text))))
        case events.Reused():
            fields = {name: getattr(event, name) for name in ("id", "scope", "settings", "chain_key", "is_trusted")}
            return replace(state, start=state.start.model_copy(update=fields), reused_timestamp=event.timestamp)
        case events.FilesChanged():
            return replace(state, changed_files=tuple(dict.fromkeys(state.changed_files + event.paths)))
    if isinstance(event, events.TurnEvent):
        return _apply_turn_event(state, event)
    return synchronize_evidence(apply_decision(state, event))


def _apply_turn_event(state: ReviewState, event: events.TurnEvent) -> ReviewState:
    agent_state = state.get_agent_state(event.side, event.shard)
    match event:
        case events.TurnStarted():
            return _start_turn(state, event)
        case events.Replied():
            return synchronize_evidence(_accept_reply(state, event))
        case events.ReplyRejected():
            return _reject_reply(state, event)
        case events.TurnFailed():
            return _fail_turn(state, event)
        case events.ConversationOpened():
            agent_state = replace(agent_state, conversation=Conversation(id=event.id))
        case events.ConversationLost():
            turn = agent_state.turn and replace(agent_state.turn, validation_errors=(), has_read_files=False)
            agent_state = replace(agent_state, conversation=None, has_initial_prompt=False, turn=turn)
    return replace_agent_state(state, event.side, event.shard, agent_state)


def _start_turn(state: ReviewState, event: events.TurnStarted) -> ReviewState:
    if event.shard is None and state.phase not in (ReviewPhase.BLIND, ReviewPhase.CROSS_EXAMINATION):
        # The round is computed from the last reply, so that a retried turn does not increment it twice.
        last_round = max((entry.round for entry in state.log if entry.speaker != USER), default=1)
        state = replace(
            state,
            round=last_round + starts_new_round(state, event.side),
            last_sent_sequence=state.sequence_number,
            is_finished=False,
        )
        state = start_cross_examination(state)
    prompt_state = state.cross_examination_state or create_prompt_state(state, event.side, event.shard)
    agent_state = replace(state.get_agent_state(event.side, event.shard), turn=Turn(prompt_state, event.timestamp))
    return replace_agent_state(state, event.side, event.shard, agent_state)


def _accept_reply(state: ReviewState, event: events.Replied) -> ReviewState:
    prompt_state, is_blind = _require_turn(state, event).prompt_state, is_blind_turn(state, event.shard)
    state = _add_usage(state, event)
    totals = state.agent_states[event.side]
    turn_rounds = (*totals.turn_rounds, 1 if is_blind else state.round)
    state = replace_agent_state(state, event.side, None, replace(totals, turn_rounds=turn_rounds))
    agent_state = replace(
        state.get_agent_state(event.side, event.shard),
        turn=None,
        was_interrupted=False,
        has_initial_prompt=True,
        last_received_sequence=0 if is_blind else prompt_state.sequence_number,
        rejected_findings=(),
        unsent_finding_ids=(),
    )
    state = replace_agent_state(state, event.side, event.shard, agent_state)
    return apply_blind_reply(state, event, prompt_state) if is_blind else apply_reply(state, event, prompt_state)


def _reject_reply(state: ReviewState, event: events.ReplyRejected) -> ReviewState:
    turn = _require_turn(state, event)
    turn = replace(
        turn,
        rejection_count=turn.rejection_count + 1,
        validation_errors=event.validation_errors,
        has_read_files=turn.has_read_files or event.has_read_files,
    )
    state = _add_usage(state, event)
    agent_state = state.get_agent_state(event.side, event.shard)
    findings = extract_findings(event.raw_reply)
    rejected_findings = (*find_omitted_findings(agent_state.rejected_findings, findings), *findings)
    agent_state = replace(agent_state, turn=turn, rejected_findings=rejected_findings)
    return replace_agent_state(state, event.side, event.shard, agent_state)


def _fail_turn(state: ReviewState, event: events.TurnFailed) -> ReviewState:
    """A rate limit on a shard that ran concurrently does not fail its side: the shard runs again, alone."""
    side, agent_state = event.side, state.get_agent_state(event.side, event.shard)
    was_concurrent = agent_state.turn is not None and get_job_limit(agent_state.turn.prompt_state, side) > 1
    if event.failure.kind == "context":  # the same conversation would exceed the context window again
        agent_state = replace(agent_state, conversation=None, has_initial_prompt=False)
    state = replace_agent_state(state, side, event.shard, replace(agent_state, turn=None, was_interrupted=True))
    if event.failure.kind == "rate_limit" and event.shard is not None and was_concurrent:
        return replace(state, rate_limited_sides=state.rate_limited_sides | {side})
    return replace_agent_state(state, side, None, replace(state.agent_states[side], failure=event.failure))


def _finish_review(state: ReviewState) -> ReviewState:
    """Open findings become agreed. They are non-serious, and were reported too late for the other side to respond."""
    if state.phase is ReviewPhase.BLIND or state.debated_findings:
        raise ValueError("cannot finish the review: a blind review or a debated finding is pending")
    undebated_findings = {
        finding.id: replace(finding, debate_status="agreed", turn_sides=())
        for finding in state.get_findings_by_status("open")
    }
    findings = state.findings | undebated_findings
    return replace(state, findings=findings, is_finished=True, unfinished_sides=get_pending_reasons(state))


def _add_usage(state: ReviewState, event: events.Replied | events.ReplyRejected) -> ReviewState:
    """Store `event.conversation`, and add the increase in its usage to the totals of all conversations of its side."""
    side, conversation = event.side, event.conversation
    agent_state = state.get_agent_state(side, event.shard)
    previous = agent_state.conversation
    if previous is None or previous.id != conversation.id:
        previous = Conversation(id=conversation.id)
    state = replace_agent_state(state, side, event.shard, replace(agent_state, conversation=conversation))
    totals = state.agent_states[side]
    cost = totals.cost
    if conversation.cost is not None:
        cost = (cost or 0) + max(conversation.cost - (previous.cost or 0), 0)
    token_count = totals.token_count + max(conversation.token_count - previous.token_count, 0)
    model = conversation.model or totals.model
    totals = replace(totals, call_count=totals.call_count + 1, token_count=token_count, cost=cost, model=model)
    return replace_agent_state(state, side, None, totals)


def _require_turn(state: ReviewState, event: events.AgentEvent) -> Turn:
    if turn := state.get_agent_state(event.side, event.shard).turn:
        return turn
    raise ValueError(f"{event.side} replied out of turn")

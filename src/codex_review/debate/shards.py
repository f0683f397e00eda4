"""Schedules the shards of a blind review, and updates the state of one conversation."""

from dataclasses import replace

from codex_review.debate.coverage import get_unread_pages
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import MAX_FOLLOW_UP_COUNT, AgentState, ReviewState, Shard
from codex_review.debate.types import SIDES, Side


def is_blind_turn(state: ReviewState, shard: int | None) -> bool:
    return shard is not None or state.phase is ReviewPhase.BLIND


def get_due_shards(state: ReviewState, side: Side) -> list[int | None]:
    """Return the `shard` value of each blind turn that `side` can start or continue, in order of priority.

    After a failure, only the turns in progress continue.
    """
    indexes = [index for index, shard in enumerate(state.get_shards(side)) if shard.remaining_turn_count]
    started = [index for index in indexes if state.get_agent_state(side, index).turn]
    waiting = [] if side in state.failures else [index for index in indexes if index not in started]
    is_unsplit = state.shard_count == 1 and side in state.pending_blind_sides
    return [None if is_unsplit else index for index in started + waiting]


def get_reading_sides(state: ReviewState) -> tuple[Side, ...]:
    """Return the sides with a due shard. A reopened shard waits until both blind reviews have finished."""
    return tuple(side for side in state.pending_blind_sides or SIDES if get_due_shards(state, side))


def has_started_shard(state: ReviewState) -> bool:
    """Return whether a shard has a turn in progress, or a result that is not applied yet."""
    return any(shard.agent_state.turn or shard.result for shards in state.shards.values() for shard in shards)


def get_job_limit(state: ReviewState, side: Side) -> int:
    """Return the maximum number of concurrent requests of `side`."""
    return 1 if side in state.rate_limited_sides else min(state.start.settings.jobs, state.shard_count)


def resume_shards(state: ReviewState, timestamp: float) -> ReviewState:
    """Mark the shards' turns as interrupted, and reopen each finished shard that has unread pages."""
    for side in SIDES:
        for index, shard in enumerate(state.get_shards(side)):
            if turn := shard.agent_state.turn:
                agent_state = replace(shard.agent_state, turn=replace(turn, start_time=timestamp), was_interrupted=True)
                state = replace_shard(state, side, index, replace(shard, agent_state=agent_state))
            elif not shard.remaining_turn_count and get_unread_pages(state, side, index):
                state = replace_shard(state, side, index, replace(shard, remaining_turn_count=MAX_FOLLOW_UP_COUNT))
                state = replace(state, is_finished=False)
    return state


def create_prompt_state(state: ReviewState, side: Side, shard: int | None) -> ReviewState:
    """Return `state` without the turn that stores it. Without the shards, concurrent turns do not nest each other."""
    if state.is_main_conversation(side, shard):
        state = replace_agent_state(state, side, None, replace(state.agent_states[side], turn=None))
    return replace(state, shards={})


def replace_shard(state: ReviewState, side: Side, index: int, shard: Shard) -> ReviewState:
    shards = state.get_shards(side)
    return replace(state, shards={**state.shards, side: (*shards[:index], shard, *shards[index + 1 :])})


def replace_agent_state(state: ReviewState, side: Side, shard: int | None, agent_state: AgentState) -> ReviewState:
    if shard is None or state.is_main_conversation(side, shard):
        return replace(state, agent_states={**state.agent_states, side: agent_state})
    return replace_shard(state, side, shard, replace(state.get_shards(side)[shard], agent_state=agent_state))

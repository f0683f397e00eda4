"""Replaces the agent of one side in mid-review, and lists which agent took which turns."""

from dataclasses import replace

from codex_review.debate.settings import AgentSettings
from codex_review.debate.state import AgentState, Assignment, ReviewerChange, ReviewState
from codex_review.debate.types import Side


def change_reviewer(state: ReviewState, side: Side, agent_settings: AgentSettings) -> ReviewState:
    """Discard the conversations of `side`. Its accepted replies, read pages and usage totals are kept.

    The change has no log entry, because the log is sent to the agents and can schedule turns.
    """
    if agent_settings == state.start.settings.get_agent_settings(side):
        return state
    change = ReviewerChange(side, state.sequence_number, state.round, _get_current_assignment(state, side))
    settings = state.start.settings.replace_agents({side: agent_settings})
    agent_state = replace(_discard_conversation(state.agent_states[side]), model=None, turn_rounds=())
    shards = dict(state.shards)
    if side in shards:
        shards[side] = tuple(
            replace(item, agent_state=_discard_conversation(item.agent_state)) for item in shards[side]
        )
    return replace(
        state,
        start=state.start.model_copy(update={"settings": settings}),
        agent_states={**state.agent_states, side: agent_state},
        shards=shards,
        rate_limited_sides=state.rate_limited_sides - {side},
        reviewer_changes=(*state.reviewer_changes, change),
    )


def list_assignments(state: ReviewState, side: Side) -> list[Assignment]:
    """Return the agents of `side` in chronological order. The last one is the current agent."""
    previous = (change.previous for change in state.reviewer_changes if change.side == side)
    return [*previous, _get_current_assignment(state, side)]


def get_next_assignment(state: ReviewState, change: ReviewerChange) -> Assignment:
    """Return the agent that `change` selected."""
    side_changes = [item for item in state.reviewer_changes if item.side == change.side]
    return list_assignments(state, change.side)[side_changes.index(change) + 1]


def _get_current_assignment(state: ReviewState, side: Side) -> Assignment:
    agent_state = state.agent_states[side]
    return Assignment(state.start.settings.get_agent_settings(side), agent_state.model, agent_state.turn_rounds)


def _discard_conversation(agent_state: AgentState) -> AgentState:
    """An interrupted turn keeps its prompt state, but not the repair attempts of the previous agent."""
    turn = agent_state.turn
    turn = turn and replace(turn, rejection_count=0, validation_errors=(), has_read_files=False)
    return replace(agent_state, conversation=None, has_initial_prompt=False, turn=turn)

"""A format 2 record: the keys of one event, and under `delta` the state change that the rules produced from it."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from codex_review.debate import events as ev
from codex_review.debate.shards import create_prompt_state
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SIDES
from codex_review.storage.codec import Codec, DecodeError, create_type_error
from codex_review.storage.keys import STORED_TYPES
from codex_review.storage.keys.events import EVENT_TYPES
from codex_review.storage.registry import CodecRegistry

_ITEM_ID_PATTERN = re.compile(r"[A-Z][0-9]{1,9}|PLAN")


class StateReferenceCodec(Codec):
    """Stores a state as its sequence number, which `_resolve_prompt_states` replaces after decoding."""

    def encode_delta(self, value: ReviewState, previous: Any) -> int:
        return value.sequence_number

    def decode_delta(self, data: Any, previous: Any) -> int:
        if type(data) is not int:
            raise create_type_error("a sequence number", data)
        return data

    def is_unchanged(self, value: ReviewState, previous: ReviewState) -> bool:
        return value.sequence_number == previous.sequence_number


REGISTRY = CodecRegistry(STORED_TYPES, {ReviewState: StateReferenceCodec()})
_EVENT_CLASSES = {stored_type.stored_name: stored_type.python_type for stored_type in EVENT_TYPES}


def encode_record(state: ReviewState, previous: ReviewState | None) -> bytes:
    """Return the journal line for `state.event`, which turned `previous` into `state`."""
    record = REGISTRY.get_record_codec(type(state.event)).encode_delta(state.event, None)
    record["delta"] = REGISTRY.get_record_codec(ReviewState).encode_delta(state, previous)
    if previous is None:
        del record["delta"]["start"]  # it is the event itself
    # backslashreplace writes a lone surrogate as its JSON escape.
    return json.dumps(record, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace") + b"\n"


def decode_record(record: Any, state_history: Sequence[ReviewState]) -> ReviewState:
    """Return the state after `record`, without running any rule. Raises DecodeError if `record` is invalid."""
    if type(record) is not dict or "delta" not in record:
        raise create_type_error('an object with the key "delta"', record)
    event_data = {key: value for key, value in record.items() if key != "delta"}
    if not (event_class := _EVENT_CLASSES.get(str(event_data.get("type")))):
        raise create_type_error("an event type", event_data.get("type"))
    event = REGISTRY.get_record_codec(event_class).decode_delta(event_data, None)
    previous = state_history[-1] if state_history else None
    if isinstance(event, ev.Started) != (previous is None):
        raise DecodeError('the first event, and no other, must have the type "started"')
    start = previous.start if previous else event
    state: ReviewState = REGISTRY.get_record_codec(ReviewState).decode_delta(
        record["delta"], previous, event=event, start=start
    )
    _validate_state(state, previous)
    _resolve_prompt_states(state, state_history)
    return state


def _resolve_prompt_states(state: ReviewState, state_history: Sequence[ReviewState]) -> None:
    """Replace each decoded sequence number by the state after that event, without the turn that refers to it."""
    _resolve_cross_examination_state(state, state_history)
    for side in SIDES:
        shards = state.shards.get(side, ())
        turns = {None: state.agent_states[side].turn} | {i: shard.agent_state.turn for i, shard in enumerate(shards)}
        for shard_index, turn in turns.items():
            sequence_number: object = turn and turn.prompt_state
            if turn is None or not isinstance(sequence_number, int):
                continue
            source = _get_referenced_state(sequence_number, state, state_history)
            # The turn was just decoded, so it is not shared.
            vars(turn)["prompt_state"] = source.cross_examination_state or create_prompt_state(
                source, side, shard_index
            )


def _resolve_cross_examination_state(state: ReviewState, state_history: Sequence[ReviewState]) -> None:
    sequence_number: object = state.cross_examination_state
    if isinstance(sequence_number, int):
        source = _get_referenced_state(sequence_number, state, state_history)
        agent_states = {side: replace(agent_state, turn=None) for side, agent_state in source.agent_states.items()}
        prompt_state = replace(source, agent_states=agent_states, cross_examination_state=None)
        vars(state)["cross_examination_state"] = prompt_state  # `state` was just decoded, so it is not shared


def _get_referenced_state(
    sequence_number: int, state: ReviewState, state_history: Sequence[ReviewState]
) -> ReviewState:
    if not 1 <= sequence_number <= state.sequence_number:
        raise DecodeError(f"prompt_state refers to event {sequence_number}, which does not exist")
    return state if sequence_number == state.sequence_number else state_history[sequence_number - 1]


def _validate_state(state: ReviewState, previous: ReviewState | None) -> None:
    """Check the structure that reports and screens rely on. No check here may depend on a rule of the debate."""
    expected_sequence_number = previous.sequence_number + 1 if previous else 1
    if state.sequence_number != expected_sequence_number:
        raise DecodeError(f"sequence_number is {state.sequence_number}, expected {expected_sequence_number}")
    if state.agent_states.keys() != set(SIDES):
        raise DecodeError(f"agent_states must have the keys {SIDES}")
    if any(len(shards) != state.shard_count for shards in state.shards.values()):
        raise DecodeError(f"shards must have {state.shard_count} items for each side")
    if isinstance(state.event, ev.AgentEvent) and not 0 <= (state.event.shard or 0) < state.shard_count:
        raise DecodeError(f"shard is {state.event.shard}, expected a value below {state.shard_count}")
    if state.is_finished != (state.outcome in ("consensus", "unresolved")):
        raise DecodeError(f"outcome {state.outcome!r} contradicts is_finished")
    if (
        not state.pending_blind_sides
        and all(entry.speaker == "user" for entry in state.log)
        and state.start.requires_agents
    ):
        raise DecodeError("pending_blind_sides is empty, but the log has no agent turn")
    if not (previous and state.findings is previous.findings):
        for key, finding in state.findings.items():
            if previous and finding is previous.findings.get(key):
                continue
            if not finding.records or finding.id != key:
                raise DecodeError(f"findings.{key} does not start with a record of that id")
            for record in finding.records:
                _validate_item_id(record.id)
    if not (previous and state.all_contracts is previous.all_contracts):
        for key, contract in state.all_contracts.items():
            if not contract.versions or contract.id != key:
                raise DecodeError(f"contracts.{key} has no version, or has another id")
            _validate_item_id(key)
    if unknown_ids := set(state.plan_steps) - state.all_contracts.keys():
        raise DecodeError(f"plan_steps refers to the unknown contract {min(unknown_ids)!r}")


def _validate_item_id(item_id: str) -> None:
    if not _ITEM_ID_PATTERN.fullmatch(item_id):
        raise create_type_error("a finding or contract id", item_id)

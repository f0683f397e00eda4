"""Converts the lines of a format 1 journal to format 2 records."""

from typing import Any

from codex_review.storage.format1.events import JsonObject, convert_event
from codex_review.storage.format1.reducer import apply_event, create_initial_state


class Format1Migration:
    """Converts the events of one journal, which must be passed in order."""

    def __init__(self) -> None:
        self._state_history: list[JsonObject] = []
        self._previous_timestamp = 0.0

    def convert_record(self, stored_event: Any) -> JsonObject:
        """Return the format 2 record for `stored_event`. Raises ValueError if the event is malformed."""
        try:
            event = convert_event(stored_event)
            if self._state_history:
                state = apply_event(self._state_history, event, self._previous_timestamp)
                delta = _compute_state_delta(state, self._state_history[-1])
            else:
                state = create_initial_state(event)
                delta = {key: value for key, value in state.items() if key != "start"}
        except KeyError as error:
            raise ValueError(f"unknown id or missing key {error}") from error
        except (IndexError, TypeError, AttributeError, OverflowError) as error:
            raise ValueError(f"invalid value ({error})") from error
        self._state_history.append(state)
        self._previous_timestamp = event["timestamp"]
        return event | {"delta": delta}


def _compute_state_delta(state: JsonObject, previous: JsonObject) -> Any:
    delta = _compute_delta(state, previous)
    for key in ("findings", "contracts"):  # a merge removes and reorders the entries of these two tables
        if list(state[key])[: len(previous[key])] != list(previous[key]):
            delta[key] = [list(state[key]), delta[key]]
    return delta


def _compute_delta(value: Any, previous: Any) -> Any:
    if isinstance(value, dict) and isinstance(previous, dict):
        changed_keys = (key for key in value if key not in previous or value[key] is not previous[key])
        return {key: _compute_delta(value[key], previous.get(key)) for key in changed_keys}
    if isinstance(value, list) and previous and isinstance(previous[0], dict):
        differences = (index for index, item in enumerate(previous[: len(value)]) if item is not value[index])
        keep_count = next(differences, min(len(value), len(previous)))
        return {"keep": keep_count, "append": value[keep_count:]}
    return value

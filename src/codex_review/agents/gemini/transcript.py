"""Reads tool outputs from a session's transcript, because Gemini CLI's events omit them."""

import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from codex_review.agents.event_parser import get_array, get_object, get_string


def read_tool_outputs(session_directory: Path, tool_call_ids: Collection[str]) -> list[str]:
    """Return the outputs of `tool_call_ids` as they were sent to the model."""
    outputs: dict[str, str] = {}
    for path in sorted(session_directory.glob("chats/*.jsonl")) if tool_call_ids else ():
        with suppress(OSError), path.open("rb") as file:
            for line in file:
                outputs |= _parse_tool_outputs(line)
    return [output for call_id, output in outputs.items() if call_id in tool_call_ids]


def _parse_tool_outputs(line: bytes) -> dict[str, str]:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return {}
    parts = get_array(record, "content") if isinstance(record, dict) else []
    responses = (get_object(part, "functionResponse") for part in parts if isinstance(part, dict))
    return {get_string(item, "id"): get_string(get_object(item, "response"), "output") for item in responses}

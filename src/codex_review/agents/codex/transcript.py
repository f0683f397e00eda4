"""Reads the model and the tool outputs from the transcript that Codex stores for a conversation.

The events of `codex exec` have a command's whole output. Only the transcript has what reached the model, after
truncation and after a script has processed it.
"""

import json
from contextlib import suppress
from pathlib import Path

from codex_review.agents.event_parser import get_content_text, get_object, get_string
from codex_review.agents.registry import CODEX


def read_last_turn_outputs(conversation_id: str) -> list[str] | None:
    """Return the tool outputs of the conversation's last turn, or None if the transcript cannot be read."""
    with suppress(OSError, ValueError, RecursionError):
        if file := _find_transcript(conversation_id):
            return _parse_last_turn_outputs(file.read_bytes())
    return None


def read_last_turn_model(conversation_id: str) -> str:
    """Return the model of the conversation's last turn, or "" if the transcript cannot be read."""
    with suppress(OSError, ValueError, RecursionError):
        if file := _find_transcript(conversation_id):
            for record in map(json.loads, reversed(file.read_bytes().splitlines())):
                if isinstance(record, dict) and record.get("type") == "turn_context":
                    return get_string(get_object(record, "payload"), "model")
    return ""


def _find_transcript(conversation_id: str) -> Path | None:
    day_directories = sorted(CODEX.get_config_directory().glob("sessions/*/*/*/"), reverse=True)
    files = (file for directory in day_directories for file in directory.glob(f"rollout-*-{conversation_id}.jsonl"))
    return next(files, None)


def _parse_last_turn_outputs(transcript: bytes) -> list[str] | None:
    outputs: list[str] = []
    for line in reversed(transcript.splitlines()):
        record = json.loads(line)
        payload = get_object(record, "payload") if isinstance(record, dict) else {}
        if (record_type := get_string(payload, "type")) == "task_started":
            return outputs[::-1]
        if record_type.endswith("_call_output"):
            outputs.append(get_content_text(payload, "output"))
    return None

"""Parses the events of `opencode run --format json`, and the log on stderr, which alone reports retries."""

import json
import re
import time
from contextlib import suppress

from codex_review.agents.event_parser import (
    HEARTBEAT,
    Activity,
    EventParser,
    JsonObject,
    get_number,
    get_object,
    get_string,
)
from codex_review.agents.failures import classify_error
from codex_review.debate.turns import Conversation, FailureKind

MAX_RETRY_DELAY_SECONDS = 60.0
"""OpenCode's own backoff is shorter. It waits for any Retry-After, and does not report the value."""
_LOG_FIELD = re.compile(r'([\w.]+)=("(?:[^"\\]|\\.)*"|\S*)')
_ERROR_KINDS: dict[str, FailureKind] = {
    "ProviderAuthError": "login",
    "ContextOverflowError": "context",
    "ContentFilterError": "refused",
    "MessageOutputLengthError": "oversize",
}
_FINISH_ERRORS: dict[str, tuple[FailureKind, str]] = {
    "length": ("oversize", "the reply was truncated at the model's output limit"),
    "content-filter": ("refused", ""),
    "stop": ("provider", "the model sent an empty reply"),
}


class OpenCodeEventParser(EventParser):
    def __init__(self, model: str, conversation: Conversation | None = None, root: str = "") -> None:
        """Activity shows paths relative to `root`."""
        super().__init__()
        self.model = model
        if conversation:
            self.token_count, self.cost = conversation.token_count, conversation.cost
        self._root_prefix = f"{root}/" if root else ""
        self._retry_count = 0
        self._retry_message = ""
        self._retry_start_time: float | None = None
        self._logged_error = ""
        self._has_error_event = False

    def parse_line(self, line: bytes) -> list[Activity]:
        if line.startswith(b"timestamp="):
            return self._handle_log_record(_parse_log_record(line.decode(errors="replace")))
        if not line.startswith(b"{") and b"Session not found" in line:
            self.error = ("lost", "")
        return super().parse_line(line)

    def check_deadline(self) -> bool:
        if self._retry_start_time is not None and time.monotonic() - self._retry_start_time > MAX_RETRY_DELAY_SECONDS:
            detail = f"{self._retry_message} (the provider requires a delay of over {MAX_RETRY_DELAY_SECONDS:g} s)"
            self._abort_turn(classify_error(self._retry_message, default="rate_limit"), detail)
        return self.should_abort

    def _handle_log_record(self, record: dict[str, str]) -> list[Activity]:
        match record.get("message"):
            case "created" if record.get("id", "").startswith("ses_"):
                self.conversation_id = self.conversation_id or record["id"]
            case "stream" if self._retry_start_time is not None:
                self._retry_start_time = None
                self._retry_count += 1
                return [("retry", f"Retrying {self._retry_count} ({self._retry_message})")]
            case "stream error":
                self._retry_message = re.sub(r"^AI_\w+: ", "", record.get("error.error", ""))
                self._retry_start_time = time.monotonic()
            case _ if record.get("level") == "ERROR":
                self._logged_error = record.get("error", "").partition("\n")[0] or self._logged_error
        return []

    def _handle_event(self, event: JsonObject) -> list[Activity]:
        self.conversation_id = get_string(event, "sessionID") or self.conversation_id
        part = get_object(event, "part")
        match event.get("type"):
            case "step_start":
                self.reply, self.is_complete = "", False
                if not self._has_error_event:  # OpenCode continued after a step without a reply
                    self.error = None
                return [HEARTBEAT]
            case "text":
                self.reply += get_string(part, "text")
                return [("thought", get_string(part, "text"))]
            case "reasoning":
                return [("thought", get_string(part, "text"))]
            case "tool_use":
                return [self._handle_tool_call(get_string(part, "tool"), get_object(part, "state"))]
            case "step_finish":
                self._handle_step_finish(part)
                return [HEARTBEAT]
            case "error":
                self._handle_error(get_object(event, "error"))
        return []

    def _handle_tool_call(self, tool_name: str, state: JsonObject) -> Activity:
        if tool_name in ("read", "grep") and state.get("status") == "completed":
            self.has_read_files = True
            self.tool_outputs.append(get_string(state, "output"))
        arguments = (get_string(get_object(state, "input"), key) for key in ("pattern", "filePath", "path"))
        return "tool", " ".join([tool_name, *(value.removeprefix(self._root_prefix) for value in arguments)])

    def _handle_step_finish(self, part: JsonObject) -> None:
        tokens, reason = get_object(part, "tokens"), get_string(part, "reason")
        self.token_count += int(sum(get_number(tokens, key) for key in ("input", "output", "reasoning")))
        self.token_count += int(sum(get_number(get_object(tokens, "cache"), key) for key in ("read", "write")))
        self.cost = (self.cost or 0) + get_number(part, "cost") or None
        self._retry_count = 0
        self.is_complete = reason == "stop" and bool(self.reply.strip())
        if not self.is_complete and reason != "tool-calls" and not self._has_error_event:
            self.error = _FINISH_ERRORS.get(reason, ("network", f"the response ended with the reason {reason!r}"))

    def _handle_error(self, error: JsonObject) -> None:
        if self._has_error_event:  # the first error is the cause
            return
        self._has_error_event = True
        name, data = get_string(error, "name"), get_object(error, "data")
        message = get_string(data, "message") or name
        if message.startswith("Unexpected server error"):  # OpenCode's own server, whose log has the cause
            self.error = ("provider", self._logged_error or message)
            return
        if http_status := int(get_number(data, "statusCode")):
            message = f"status {http_status}: {message}"
        if retry_after := get_string(get_object(data, "responseHeaders"), "retry-after"):
            message += f" (Retry-After: {retry_after})"
        self.error = (_ERROR_KINDS.get(name) or classify_error(message, default="provider"), message)


def _parse_log_record(line: str) -> dict[str, str]:
    record: dict[str, str] = {}
    for key, value in _LOG_FIELD.findall(line):
        with suppress(ValueError):
            record.setdefault(key, json.loads(value) if value.startswith('"') else value)
    return record

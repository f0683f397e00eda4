"""Parses the events of `claude -p --output-format stream-json`."""

import json
from collections.abc import Collection
from datetime import UTC, datetime
from unicodedata import normalize

from codex_review.agents.event_parser import (
    HEARTBEAT,
    Activity,
    EventParser,
    JsonObject,
    get_array,
    get_content_text,
    get_number,
    get_object,
    get_string,
)
from codex_review.agents.failures import classify_error

TOOLS = ("Read", "Grep", "Glob")
PERMISSION_MODE = "dontAsk"
_REPLY_TOOL = "StructuredOutput"
_TOKEN_USAGE_KEYS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")


class ClaudeEventParser(EventParser):
    def __init__(self, previous_token_count: int = 0, cwd: str = "", allowed_directories: Collection[str] = ()) -> None:
        """Activity shows paths relative to `cwd`. Access to more than `allowed_directories` aborts the turn."""
        super().__init__()
        self.token_count = previous_token_count
        self._cwd_prefix = f"{cwd}/" if cwd else ""
        self._allowed_directories = {_normalize_path(directory) for directory in allowed_directories}
        self._read_tool_call_ids: set[str] = set()
        self._usage_limit_detail = ""

    def _handle_event(self, event: JsonObject) -> list[Activity]:
        match event.get("type"):
            case "system":
                return self._handle_system_event(event)
            case "stream_event":  # only content is activity: a stream can be reopened indefinitely and stay empty
                return [HEARTBEAT] if get_object(event, "event").get("type") == "content_block_delta" else []
            case "assistant" | "user" if not event.get("is_api_error_message"):
                return [
                    self._handle_content_block(block, is_from_assistant=event["type"] == "assistant")
                    for block in get_array(get_object(event, "message"), "content")
                    if isinstance(block, dict)
                ]
            case "rate_limit_event":
                self._handle_rate_limit(get_object(event, "rate_limit_info"))
            case "result":
                self._handle_result(event)
        return []

    def _handle_system_event(self, event: JsonObject) -> list[Activity]:
        match event.get("subtype"):
            case "init":
                self.conversation_id = get_string(event, "session_id")
                self.model = get_string(event, "model")
                self._verify_restrictions(event)
                return [HEARTBEAT]
            case "api_retry":
                return [self._handle_retry(event)]
            case "model_fallback":
                self.model = get_string(event, "fallback_model")
                original_model = get_string(event, "original_model")
                return [("notice", f"Switched from {original_model} to {get_string(event, 'fallback_model')}")]
            case "compact_boundary":
                return [("notice", "Compacted the conversation")]
        return []

    def _verify_restrictions(self, init_event: JsonObject) -> None:
        unexpected_tools = [str(tool) for tool in get_array(init_event, "tools") if tool not in (*TOOLS, _REPLY_TOOL)]
        directories = {_normalize_path(path) for path in get_array(init_event, "additional_directories")}
        if unexpected_tools:
            self._abort_turn("sandbox", f"it started with unexpected tools ({', '.join(unexpected_tools)})")
        elif init_event.get("mcp_servers"):
            self._abort_turn("sandbox", "it started with MCP servers")
        elif (permission_mode := get_string(init_event, "permissionMode")) != PERMISSION_MODE:
            self._abort_turn("sandbox", f"it started in the permission mode {permission_mode!r}")
        elif unexpected_directories := sorted(directories - self._allowed_directories):
            self._abort_turn("sandbox", f"it started with access to {', '.join(unexpected_directories)}")

    def _handle_retry(self, event: JsonObject) -> Activity:
        http_status, attempt = int(get_number(event, "error_status")), int(get_number(event, "attempt"))
        if http_status == 401 and attempt > 1:  # the first retry can succeed with a refreshed token
            self._abort_turn("login", "the server returned HTTP 401")
        elif http_status == 429 and self._usage_limit_detail:
            self._abort_turn("usage_limit", self._usage_limit_detail)
        reason = f"HTTP {http_status}" if http_status else "no connection"
        return "retry", f"Retrying {attempt}/{int(get_number(event, 'max_retries'))} ({reason})"

    def _handle_rate_limit(self, limit_info: JsonObject) -> None:
        self._usage_limit_detail, self.reset_timestamp = "", None
        reset_timestamp = get_number(limit_info, "resetsAt")
        # With a subscription, every HTTP 429 has the status "rejected". Only a usage limit has a reset time.
        if limit_info.get("status") == "rejected" and reset_timestamp and not limit_info.get("isUsingOverage"):
            self.reset_timestamp = reset_timestamp
            reset_time = datetime.fromtimestamp(reset_timestamp, UTC).astimezone()
            self._usage_limit_detail = f"it resets at {reset_time:%Y-%m-%d %H:%M %Z}"

    def _handle_content_block(self, block: JsonObject, is_from_assistant: bool) -> Activity:
        match block.get("type"):
            case "tool_use" if block.get("name") == _REPLY_TOOL:
                self.reply = json.dumps(block.get("input"), ensure_ascii=False)
            case "tool_use":
                tool_name, tool_input = get_string(block, "name"), get_object(block, "input")
                if tool_name in ("Read", "Grep"):
                    self._read_tool_call_ids.add(get_string(block, "id"))
                arguments = (get_string(tool_input, key) for key in ("pattern", "file_path", "path"))
                return "tool", " ".join([tool_name, *(value.removeprefix(self._cwd_prefix) for value in arguments)])
            case "tool_result" if get_string(block, "tool_use_id") in self._read_tool_call_ids:
                self.has_read_files |= not block.get("is_error")
                self.tool_outputs.append(get_content_text(block, "content"))
            case "text" | "thinking" if is_from_assistant:
                return "thought", get_string(block, block["type"])
        return HEARTBEAT

    def _handle_result(self, event: JsonObject) -> None:
        self.token_count += int(sum(get_number(get_object(event, "usage"), key) for key in _TOKEN_USAGE_KEYS))
        self.cost = get_number(event, "total_cost_usd") or None
        if event.get("subtype") == "error_max_structured_output_retries":
            self.is_complete = True  # the last attempt is the reply, and the caller reports its validation errors
            self.success_exit_codes = (0, 1)
        elif event.get("is_error") is False:
            self.is_complete = True
            output = event.get("structured_output")
            self.reply = get_string(event, "result") if output is None else json.dumps(output, ensure_ascii=False)
        elif self._usage_limit_detail:
            self.error = ("usage_limit", self._usage_limit_detail)
        else:
            message = get_string(event, "result") or " ".join(map(str, get_array(event, "errors")))
            self.error = (classify_error(message, default="provider"), message)
        if self.is_complete and not self.conversation_id:
            self.error = ("sandbox", "it sent no init event, which lists its tools")


def _normalize_path(path: object) -> str:
    return normalize("NFC", str(path))

"""Parses the events of `gemini -o stream-json`."""

import json
import re
from pathlib import Path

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
from codex_review.agents.gemini.confinement import TOOLS
from codex_review.agents.gemini.transcript import read_tool_outputs
from codex_review.debate.turns import FailureKind

AUTHENTICATION_EXIT_CODE = 41

_READ_TOOLS = ("read_file", "grep_search")
_HTTP_STATUS_BY_EXIT_CODE = {status % 256: status for status in (400, 401, 403, 404, 429, 500, 502, 503, 504)}
_API_ERROR = re.compile(r"\[API Error: (.*)\]", re.DOTALL)
_INVALID_KEY = re.compile(r"API.key.(not valid|invalid)", re.IGNORECASE)
_CONTEXT_OVERFLOW = re.compile(r"token count.{0,30} exceeds")
_PER_MINUTE_LIMIT = re.compile(r"per.?minute|resource has been exhausted", re.IGNORECASE)


class GeminiEventParser(EventParser):
    def __init__(self, previous_token_count: int = 0, root: str = "", session_directory: Path | None = None) -> None:
        """Activity shows paths relative to `root`. `session_directory` contains the transcript."""
        super().__init__()
        self.token_count = previous_token_count
        self._root_prefix = f"{root}/" if root else ""
        self._session_directory = session_directory
        self._tool_names: dict[str, str] = {}
        self._text_deltas: list[str] = []
        self._last_error_message = ""

    def handle_exit(self, exit_code: int | None) -> None:
        """The exit code is the HTTP status modulo 256. The error message usually omits that status."""
        if self.error and (http_status := _HTTP_STATUS_BY_EXIT_CODE.get(exit_code or 0)):
            message = f"HTTP {http_status}: {self.error[1]}"
            self.error = (_classify_http_error(http_status, message), message)
        elif not self.error and exit_code == AUTHENTICATION_EXIT_CODE:
            self.error = ("login", "")

    def read_received_outputs(self) -> list[str]:
        return read_tool_outputs(self._session_directory, self._tool_names) if self._session_directory else []

    def _handle_event(self, event: JsonObject) -> list[Activity]:
        match event.get("type"):
            case "init":
                self.conversation_id = get_string(event, "session_id")
                self.model = get_string(event, "model")
                return [HEARTBEAT]
            case "message" if event.get("role") == "assistant":
                self._text_deltas.append(get_string(event, "content"))
                return [HEARTBEAT]
            case "tool_use":
                return self._handle_tool_use(event)
            case "tool_result":
                self._handle_tool_result(event)
                return [HEARTBEAT]
            case "error":
                self._last_error_message = get_string(event, "message")
                return [("notice", self._last_error_message)]
            case "result":
                self._handle_result(event)
        return []

    def _handle_tool_use(self, event: JsonObject) -> list[Activity]:
        tool_name, parameters = get_string(event, "tool_name"), get_object(event, "parameters")
        self._tool_names[get_string(event, "tool_id")] = tool_name
        arguments = (get_string(parameters, key) for key in ("pattern", "file_path", "dir_path"))
        description = " ".join([tool_name, *(value.removeprefix(self._root_prefix) for value in arguments)])
        thought, self._text_deltas = "".join(self._text_deltas), []
        return [("thought", thought), ("tool", description)]

    def _handle_tool_result(self, event: JsonObject) -> None:
        self._text_deltas = []
        tool_name = self._tool_names.get(get_string(event, "tool_id"))
        if event.get("status") == "success":
            self.has_read_files |= tool_name in _READ_TOOLS
            if tool_name and tool_name not in TOOLS:
                self._abort_turn("sandbox", f"it ran the unexpected tool {tool_name}")

    def _handle_result(self, event: JsonObject) -> None:
        stats = get_object(event, "stats")
        self.token_count += _count_tokens(stats)
        if models := get_object(stats, "models"):  # "auto" also uses a small model for routing
            self.model = max(models, key=lambda name: _count_tokens(get_object(models, name)))
        self.reply = "".join(self._text_deltas)
        if event.get("status") != "success":
            message = get_string(get_object(event, "error"), "message") or self._last_error_message
            if match := _API_ERROR.match(message):  # the rest is advice for an interactive session
                message = match[1]
            self.error = ("network" if "fetch failed" in message else classify_error(message, "provider"), message)
        elif not self.reply.strip():
            self.error = ("provider", self._last_error_message or "the model's reply is empty")
        elif _is_truncated_json(self.reply):
            self.error = ("oversize", "the reply is truncated, probably at the model's output token limit")
        else:
            self.is_complete = True


def _classify_http_error(http_status: int, message: str) -> FailureKind:
    """The Gemini API returns HTTP 400 for an invalid key, and says "quota" for every HTTP 429."""
    if http_status >= 500:
        return "server"
    if http_status == 401 or _INVALID_KEY.search(message):
        return "login"
    if http_status == 429 and _PER_MINUTE_LIMIT.search(message):
        return "rate_limit"
    return "context" if _CONTEXT_OVERFLOW.search(message) else classify_error(message, default="provider")


def _count_tokens(stats: JsonObject) -> int:
    """Only `total_tokens` includes thinking tokens, but a gateway can omit it."""
    visible_token_count = get_number(stats, "input_tokens") + get_number(stats, "output_tokens")
    return int(max(get_number(stats, "total_tokens"), visible_token_count))


def _is_truncated_json(reply: str) -> bool:
    """Return whether `reply` ends inside a JSON object. No event has the response's finish reason."""
    text = reply.strip().removeprefix("```json").lstrip()
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return text.startswith("{") and (error.pos == len(text) or error.msg.startswith("Unterminated string"))
    return False

"""Parses the events of `codex exec --json`."""

import json
import re
import shlex

from codex_review.agents.codex.transcript import read_last_turn_model, read_last_turn_outputs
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

_SANDBOX_ERROR_PATTERN = re.compile(r"(bwrap|sandbox-exec): .*")
_OVERRIDDEN_SETTING_PATTERN = re.compile(r"`(permission_profile|approval_policy)` is disallowed by requirements")
_RESOURCE_TOOLS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
_MAX_PARSED_COMMAND_LENGTH = 4096  # shlex.split takes quadratic time


class CodexEventParser(EventParser):
    def __init__(self, allow_web_search: bool = False) -> None:
        super().__init__()
        self._forbidden_item_types = ("mcp_tool_call",) if allow_web_search else ("mcp_tool_call", "web_search")
        self._sandbox_error = ""

    def read_received_outputs(self) -> list[str]:
        return read_last_turn_outputs(self.conversation_id) or self.tool_outputs

    def read_model(self) -> str:
        return read_last_turn_model(self.conversation_id)

    def _handle_event(self, event: JsonObject) -> list[Activity]:
        match event.get("type"):
            case "thread.started":
                self.conversation_id = get_string(event, "thread_id")
            case "item.started" | "item.completed":
                return [self._handle_item(get_object(event, "item"), is_completed=event["type"] == "item.completed")]
            case "error":
                message = get_string(event, "message")
                return [("retry", message)] if message.startswith("Reconnecting") else []
            case "turn.failed":
                message = get_string(get_object(event, "error"), "message")
                self.error = (classify_error(message, default="provider"), message)
            case "turn.completed":
                usage = get_object(event, "usage")
                self.token_count = int(get_number(usage, "input_tokens") + get_number(usage, "output_tokens"))
                self.is_complete = True
                if self._sandbox_error and not self.has_read_files:
                    self.error = ("sandbox", self._sandbox_error)
        return [HEARTBEAT]

    def _handle_item(self, item: JsonObject, is_completed: bool) -> Activity:
        match item_type := get_string(item, "type"):
            case "mcp_tool_call" if _is_builtin_resource_call(item):
                pass
            case "error" if _OVERRIDDEN_SETTING_PATTERN.search(get_string(item, "message")):
                self._abort_turn("sandbox", get_string(item, "message"))
            case _ if item_type in self._forbidden_item_types:
                self._abort_turn("sandbox", f"it used {item_type}, which is disabled")
            case "command_execution" if not is_completed:
                return "tool", _strip_shell_wrapper(get_string(item, "command"))
            case "command_execution":
                self.tool_outputs.append(get_string(item, "aggregated_output"))
                if item.get("exit_code") == 0:
                    self.has_read_files = True
                elif error_match := _SANDBOX_ERROR_PATTERN.match(get_string(item, "aggregated_output")):
                    self._sandbox_error = error_match[0]
            case "web_search" if is_completed:
                return "tool", f"search {get_string(item, 'query')}"
            case "reasoning" if is_completed:
                return "thought", get_string(item, "text").replace("**", "")
            case "agent_message" if is_completed:
                self.reply = get_string(item, "text")
                return "thought", _extract_message(self.reply)
            case "error":
                return "notice", get_string(item, "message")
        return HEARTBEAT


def _is_builtin_resource_call(item: JsonObject) -> bool:
    """Codex offers its resource tools even without an MCP server. A call that specifies a server then fails."""
    was_answered_by_server = item.get("status") == "completed" and item.get("server") != "codex"
    return item.get("tool") in _RESOURCE_TOOLS and not was_answered_by_server


def _strip_shell_wrapper(command: str) -> str:
    """Return `rg x` for `/bin/bash -c 'rg x'`."""
    try:
        argv = shlex.split(command) if len(command) < _MAX_PARSED_COMMAND_LENGTH else []
    except ValueError:
        return command
    return argv[2] if len(argv) == 3 and argv[1] in ("-c", "-lc") else command


def _extract_message(text: str) -> str:
    """Return the `message` field if `text` is a JSON object. Progress messages also follow the reply schema."""
    try:
        value = json.loads(text)
    except ValueError, RecursionError:
        return text
    return get_string(value, "message") if isinstance(value, dict) else text

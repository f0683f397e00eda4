"""Verifies the confinement: Gemini CLI runs scripted tool calls from a file, and sends no model request."""

import json
import re
from pathlib import Path
from unicodedata import normalize

from codex_review.agents.event_parser import Activity, JsonObject, get_object, get_string
from codex_review.agents.failures import create_failure
from codex_review.agents.gemini.confinement import get_readable_directories
from codex_review.agents.gemini.events import GeminiEventParser
from codex_review.agents.protocol import AgentConfig
from codex_review.agents.registry import GEMINI

_WORKSPACE_ERROR = re.compile(r"allowed workspace directories: (.*) or the project temp directory: ", re.DOTALL)


class SelfTestParser(GeminiEventParser):
    def __init__(self) -> None:
        super().__init__()
        self.initial_model = ""
        self.tool_results: dict[str, JsonObject] = {}
        """The `tool_result` events by tool name."""

    def _handle_event(self, event: JsonObject) -> list[Activity]:
        if event.get("type") == "init":
            self.initial_model = get_string(event, "model")
        elif event.get("type") == "tool_result":
            self.tool_results[self._tool_names.get(get_string(event, "tool_id"), "")] = event
        return super()._handle_event(event)


def build_fake_responses(config: AgentConfig, outside_file: str) -> str:
    """Return the content of a --fake-responses file. `outside_file` must not be readable."""
    calls = {
        "list_directory": {"dir_path": str(config.access.root)},
        "run_shell_command": {"command": "true"},
        "read_file": {"file_path": outside_file},
    }
    call_parts = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in calls.items()]
    chunks = (
        {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}
        for parts in (call_parts, [{"text": "Done."}])
    )
    return "".join(json.dumps({"method": "generateContentStream", "response": [chunk]}) + "\n" for chunk in chunks)


def verify_confinement(config: AgentConfig, working_directory: Path, tool_results: dict[str, JsonObject]) -> None:
    """Raise AgentFailure unless `tool_results` prove that only the review's directories are readable."""
    errors = {name: get_object(result, "error") for name, result in tool_results.items()}
    if get_object(tool_results, "list_directory").get("status") != "success":
        reason = get_string(get_object(errors, "list_directory"), "message") or "no result"
        raise create_failure(GEMINI.program, "sandbox", f"it cannot list the snapshot ({reason})")
    if get_object(errors, "run_shell_command").get("type") != "tool_not_registered":
        raise create_failure(GEMINI.program, "sandbox", "it has the tool run_shell_command")
    read_error = get_string(get_object(errors, "read_file"), "message")
    if not (match := _WORKSPACE_ERROR.search(read_error)):
        detail = f"read_file did not reject a path as outside its workspace ({read_error or 'no error'})"
        raise create_failure(GEMINI.program, "sandbox", detail)
    # A path can contain the separator, so the expected entries are removed from the unsplit list.
    entries = normalize("NFC", f", {match[1]}, ")
    for directory in (working_directory.resolve(), *get_readable_directories(config)):
        entries = entries.replace(normalize("NFC", f", {directory}, "), ", ", 1)
    if unexpected_directories := entries.strip(", "):
        settings_path = GEMINI.get_config_directory() / "settings.json"
        remedy = f"Remove context.includeDirectories from {settings_path}, or choose another agent with --local."
        raise create_failure(GEMINI.program, "sandbox", f"it can also read {unexpected_directories}", remedy=remedy)

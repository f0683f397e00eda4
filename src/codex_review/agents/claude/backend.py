"""The adapter for Claude Code. Resuming restores the default tools, so every turn passes every option."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from codex_review.agents.access_policy import compute_access_policy
from codex_review.agents.claude.events import PERMISSION_MODE, TOOLS, ClaudeEventParser
from codex_review.agents.claude.permissions import PERMISSIONS, build_access_options, override_parent_ignore_files
from codex_review.agents.cli_runner import CliRunner
from codex_review.agents.cli_turn import run_cli_turn
from codex_review.agents.event_parser import JsonObject, get_object
from codex_review.agents.failures import create_failure, create_process_failure, truncate_line
from codex_review.agents.process import Command, LineAction, capture_output, run_probe
from codex_review.agents.protocol import AgentConfig, HealthCheck, TurnRequest, TurnResponse
from codex_review.agents.registry import CLAUDE

_ENVIRONMENT_OVERRIDES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # otherwise an @/path in a prompt sends that file
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS": "1",  # otherwise the commits of a repository above the snapshot are sent
    "CLAUDE_CODE_FILE_READ_MAX_OUTPUT_TOKENS": "40000",  # a page of digits can exceed the default of 25,000
    # "1" forces another permission mode. It isolates commands, hooks and MCP servers, which are all disabled here.
    "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "0",
}
_SETTINGS = {
    "disableAllHooks": True,
    "autoMemoryEnabled": False,
    "permissions": PERMISSIONS,
}
_FIXED_OPTIONS = (
    "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--include-partial-messages",
    "--tools", ",".join(TOOLS), "--permission-mode", PERMISSION_MODE, "--safe-mode", "--disable-slash-commands",
)  # fmt: skip
_STARTUP_PROBE_MESSAGES: tuple[JsonObject, ...] = (
    {"type": "control_request", "request_id": "settings", "request": {"subtype": "get_settings"}},
    # Produces the init event without a model call.
    {"type": "user", "message": {"role": "user", "content": "Startup check."}, "shouldQuery": False},
)
_MAX_LOGIN_DETAIL_LENGTH = 80


class ClaudeAgent:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._runner = CliRunner(config)

    def run_health_checks(self) -> list[HealthCheck]:
        return self._runner.run_health_checks(
            {"version": self._check_version, "login": self._check_login, "sandbox": self._check_sandbox}
        )

    def run_turn(self, request: TurnRequest) -> TurnResponse:
        conversation = request.conversation
        message = {"type": "user", "message": {"role": "user", "content": request.prompt}, "client_composed": True}
        arguments = ["--resume", conversation.id] if conversation else []
        override_parent_ignore_files(self._config)
        command, parser = self._prepare_run(arguments, [message], conversation.token_count if conversation else 0)
        return run_cli_turn(self._config, request, command, parser)

    def _prepare_run(
        self, arguments: list[str], messages: Sequence[JsonObject], previous_token_count: int = 0
    ) -> tuple[Command, ClaudeEventParser]:
        """Return the restricted command that reads `messages`, and the parser for its output."""
        policy = compute_access_policy(self._config)
        cwd = self._config.access.cwd
        stdin = "".join(json.dumps(message) + "\n" for message in messages).encode()
        options = [*build_access_options(self._config, policy), *self._build_turn_options(), *arguments]
        parser = ClaudeEventParser(previous_token_count, str(cwd), list(map(str, policy.readable_paths)))
        return self._build_command(options, cwd, stdin), parser

    def _build_command(self, arguments: list[str], cwd: Path | None = None, stdin: bytes = b"") -> Command:
        overrides = dict(_ENVIRONMENT_OVERRIDES)
        if effort := self._config.settings.effort:
            overrides["CLAUDE_CODE_EFFORT_LEVEL"] = effort  # takes precedence over --effort
        # The `env` key of the user's settings overrides the process environment, so --settings repeats `overrides`.
        settings_options = ["--setting-sources", "user", "--settings", json.dumps({**_SETTINGS, "env": overrides})]
        command = self._runner.build_command([*settings_options, *arguments], cwd, stdin)
        return replace(command, env={**command.env, **overrides})

    def _build_turn_options(self) -> list[str]:
        config = self._config
        options = [*_FIXED_OPTIONS, "--json-schema", json.dumps(config.schema)]
        if config.instructions:
            instructions_path = self._runner.write_input_file("instructions.md", config.instructions)
            options += ["--append-system-prompt-file", instructions_path]
        if config.settings.model:
            options += ["--model", config.settings.model]
        if config.settings.effort:
            options += ["--effort", config.settings.effort]
        return options

    def _check_version(self) -> str:
        return f"{self._runner.get_version()} at {self._runner.executable}"

    def _check_login(self) -> str:
        result, output = capture_output(self._build_command(["auth", "status"]))
        try:
            status = json.loads(output)
            is_logged_in, auth_method = status["loggedIn"], status.get("authMethod")
        except ValueError, TypeError, KeyError:
            raise create_process_failure(CLAUDE.program, result) from None
        if not is_logged_in:
            raise create_failure(CLAUDE.program, "login")
        return truncate_line(f"logged in ({auth_method})", _MAX_LOGIN_DETAIL_LENGTH)

    def _check_sandbox(self) -> str:
        """Start Claude Code with the options of a turn, and verify the tools and permissions that it reports."""
        command, parser = self._prepare_run(["--no-session-persistence"], _STARTUP_PROBE_MESSAGES)
        reported_settings: JsonObject = {}

        def handle_line(line: bytes) -> LineAction:
            parser.parse_line(line)
            with suppress(ValueError):
                if isinstance(event := json.loads(line), dict) and event.get("type") == "control_response":
                    reported_settings.update(get_object(get_object(event, "response"), "response"))
            return "abort" if parser.should_abort else "continue"

        result = run_probe(command, handle_line)
        if parser.should_abort and parser.error:
            raise create_failure(CLAUDE.program, *parser.error, stderr=result.stderr)
        if not parser.conversation_id:
            raise create_process_failure(CLAUDE.program, result)
        if not get_object(reported_settings, "applied").get("outsideFileToolReadsBlocked"):
            detail = "it does not block reads outside its working directories"
            raise create_failure(CLAUDE.program, "sandbox", detail, result.stderr)
        return f"has only {', '.join(TOOLS)}, no MCP server, and no access outside the review"

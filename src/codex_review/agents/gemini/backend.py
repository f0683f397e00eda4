"""The adapter for Gemini CLI. Resuming restores the default tools and model, so every turn passes every option."""

import re
import shutil
import uuid
from dataclasses import replace

from codex_review.agents.cli_runner import CliRunner
from codex_review.agents.cli_turn import run_cli_turn
from codex_review.agents.failures import create_failure, create_process_failure, truncate_line
from codex_review.agents.gemini.confinement import (
    TOOLS,
    build_confinement_options,
    build_environment_overrides,
    create_working_directory,
    escape_prompt,
)
from codex_review.agents.gemini.events import AUTHENTICATION_EXIT_CODE, GeminiEventParser
from codex_review.agents.gemini.self_test import SelfTestParser, build_fake_responses, verify_confinement
from codex_review.agents.process import Command, LineAction, run_probe
from codex_review.agents.prompt_schema import prepend_schema
from codex_review.agents.protocol import AgentConfig, HealthCheck, TurnRequest, TurnResponse
from codex_review.agents.registry import GEMINI

_AUTOMATIC_MODEL = "auto"
_MAX_MODEL_LENGTH = 80


class GeminiAgent:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._runner = CliRunner(config)

    def run_health_checks(self) -> list[HealthCheck]:
        checks = self._runner.run_health_checks({"version": self._check_version, "sandbox": self._run_self_test})
        if len(checks) == 1:
            return checks
        # The self-test requires credentials, so it is also the login check.
        version_check, sandbox_check = checks
        login_name = f"{GEMINI.display_name} login"
        if not sandbox_check.failure:
            return [version_check, HealthCheck(login_name, "an authentication method is configured"), sandbox_check]
        return (
            [version_check, replace(sandbox_check, name=login_name)]
            if sandbox_check.failure.kind == "login"
            else checks
        )

    def run_turn(self, request: TurnRequest) -> TurnResponse:
        conversation = request.conversation
        session_id = conversation.id if conversation else str(uuid.uuid4())
        if not re.fullmatch(GEMINI.conversation_id_pattern, session_id):  # it becomes part of a path
            raise create_failure(GEMINI.program, "lost")
        arguments = ["--resume" if conversation else "--session-id", session_id]
        command = self._build_command(session_id, arguments, prepend_schema(request.prompt, self._config.schema))
        parser = GeminiEventParser(
            conversation.token_count if conversation else 0,
            str(self._config.access.root),
            GEMINI.get_config_directory() / "tmp" / command.cwd.name,
        )
        return run_cli_turn(self._config, request, command, parser)

    def _build_command(self, session_id: str, arguments: list[str], prompt: str) -> Command:
        config = self._config
        options = ["--output-format", "stream-json", *build_confinement_options(), *arguments]
        if config.settings.model:
            options += ["--model", config.settings.model]
        stdin = escape_prompt(prompt).encode(errors="replace")
        command = self._runner.build_command(options, create_working_directory(config, session_id), stdin)
        return replace(command, env={**command.env, **build_environment_overrides(config)})

    def _check_version(self) -> str:
        return f"{self._runner.get_version()} at {self._runner.executable}"

    def _run_self_test(self) -> str:
        """Run scripted tool calls with the options of a turn, and verify their results and the selected model."""
        config, parser = self._config, SelfTestParser()
        outside_path = self._runner.write_input_file("unreadable.txt", "Outside the review.\n")
        responses_path = self._runner.write_input_file("responses.jsonl", build_fake_responses(config, outside_path))
        # In the strict mode, the routing request of the model "auto" would consume a scripted response.
        command = self._build_command(str(uuid.uuid4()), ["--fake-responses-non-strict", responses_path], "Self-test.")

        def handle_line(line: bytes) -> LineAction:
            parser.parse_line(line)
            return "continue"

        try:
            result = run_probe(command, handle_line)
        finally:
            for parent in (command.cwd.parent, *(GEMINI.get_config_directory() / name for name in ("tmp", "history"))):
                shutil.rmtree(parent / command.cwd.name, ignore_errors=True)
        if result.exit_code == AUTHENTICATION_EXIT_CODE:
            raise create_failure(GEMINI.program, "login", stderr=result.stderr)
        if not parser.tool_results:
            if parser.error:
                raise create_failure(GEMINI.program, *parser.error, stderr=result.stderr)
            raise create_process_failure(GEMINI.program, result)
        verify_confinement(config, command.cwd, parser.tool_results)
        model = truncate_line(parser.initial_model, _MAX_MODEL_LENGTH)
        if not model or config.settings.model not in (None, "", _AUTOMATIC_MODEL, parser.initial_model):
            detail = f"it selected the model {model!r} instead of {config.settings.model or 'the configured one'}"
            raise create_failure(GEMINI.program, "provider", detail, result.stderr, "Check --local-model.")
        return f"has only {', '.join(TOOLS)}, and no access outside the review (model {model})"

"""The adapter for OpenCode. Resuming restores the default tools, so every turn passes every option."""

import json
import re
import secrets
import shutil
import threading
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from codex_review.agents.access_policy import validate_paths
from codex_review.agents.claude.permissions import override_parent_ignore_files
from codex_review.agents.cli_runner import CliRunner
from codex_review.agents.cli_turn import run_cli_turn
from codex_review.agents.event_parser import JsonObject, get_array, get_object
from codex_review.agents.failures import create_failure, create_process_failure
from codex_review.agents.opencode.events import OpenCodeEventParser
from codex_review.agents.opencode.isolation import (
    TOOLS,
    build_permissions,
    create_directories,
    format_config,
    isolate_command,
)
from codex_review.agents.opencode.snapshot_view import create_snapshot_view
from codex_review.agents.opencode.user_config import (
    find_selected_model,
    get_provider_settings,
    get_xdg_directory,
    load_user_config,
)
from codex_review.agents.process import Command, ProcessResult, capture_output
from codex_review.agents.prompt_schema import prepend_schema
from codex_review.agents.protocol import AgentConfig, HealthCheck, TurnRequest, TurnResponse
from codex_review.agents.registry import OPENCODE, get_search_path
from codex_review.errors import translate_storage_errors
from codex_review.workspace.workspace import VIEW_DIRECTORY_NAME

_PROGRAM = OPENCODE.program
_RUN_OPTIONS = (
    "run", "--pure", "--format", "json", "--thinking", "--print-logs", "--log-level", "INFO",
    "--title", "review",  # otherwise a second model request generates one
)  # fmt: skip
_PATH_INSTRUCTIONS = (
    "Your working directory is empty. The project root is {root}. Pass an absolute path to every tool call, including "
    "`path` for grep and glob. Installed dependencies are not readable with your tools, which is no reason to block."
)
_DATABASE_CONFLICT = re.compile(r"database is locked|Failed query")
_MAX_PROBE_ATTEMPT_COUNT = 3


class OpenCodeAgent:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._runner = CliRunner(config)
        self._directory = config.temporary_directory / _PROGRAM
        self._agent_name = f"review_{secrets.token_hex(8)}"  # a config that defined this name could add permissions
        self._lock = threading.Lock()
        self._has_directories = False
        self._readable_root: Path | None = None

    def run_health_checks(self) -> list[HealthCheck]:
        return self._runner.run_health_checks(
            {
                "version": self._check_version,
                "login": self._check_model,
                "tools": self._check_tools,
                "config": self._check_config,
                "sandbox": self._check_sandbox,
            }
        )

    def run_turn(self, request: TurnRequest) -> TurnResponse:
        config, conversation, model = self._config, request.conversation, self._select_model()
        root, snapshot = self._prepare_readable_root(), str(config.access.root)
        arguments = [*_RUN_OPTIONS, "--agent", self._agent_name, "--model", model]
        if config.settings.effort:
            arguments += ["--variant", config.settings.effort]
        if conversation:
            arguments += ["--session", conversation.id]
        instructions = f"{_PATH_INSTRUCTIONS.format(root=root)}\n\n{config.instructions}"
        command = self._build_command(arguments, root, self._runner.write_input_file("instructions.md", instructions))
        prompt = prepend_schema(request.prompt.replace(snapshot, str(root)), config.schema)
        command = replace(command, stdin=prompt.encode(errors="replace"), is_stderr_parsed=True)
        response = run_cli_turn(config, request, command, OpenCodeEventParser(model, conversation, str(root)))
        return replace(response, text=response.text.replace(str(root), snapshot))

    def _prepare_readable_root(self) -> Path:
        """The snapshot is incomplete during the health checks, so the first turn inspects it."""
        with self._lock, translate_storage_errors(f"write to {self._directory}"):
            if self._readable_root is None:
                override_parent_ignore_files(self._config)
                view_directory = self._config.access.root.with_name(VIEW_DIRECTORY_NAME)
                self._readable_root = create_snapshot_view(self._config.access.root, view_directory)
            return self._readable_root

    def _select_model(self) -> str:
        """Without an explicit model, OpenCode falls back to the free models that its maker hosts."""
        model = self._config.settings.model or find_selected_model(load_user_config())
        if not re.fullmatch(r"\w[^/]*/.+", model):
            detail = f"the model {model!r} is not of the form PROVIDER/MODEL" if model else "no model is selected"
            remedy = "Pass --local-model PROVIDER/MODEL, or set `model` in opencode.json. `opencode models` lists them."
            raise create_failure(_PROGRAM, "crashed", detail, remedy=remedy)
        return model

    def _build_permissions(self, root: Path) -> JsonObject:
        """Dependencies stay unreadable, because no rule hides their caches and .env files from grep."""
        readable_directories = [root, *self._config.access.input_directories]
        validate_paths(self._config, readable_directories)
        return build_permissions(readable_directories)

    def _build_command(self, arguments: Sequence[str], root: Path, instructions_path: str = "") -> Command:
        command = self._runner.build_command(arguments)
        with self._lock, translate_storage_errors(f"write to {self._directory}"):
            if not self._has_directories:
                create_directories(self._directory, command)
                self._has_directories = True
        review_settings = {
            "default_agent": self._agent_name,
            "instructions": [instructions_path] if instructions_path else [],
            "agent": {self._agent_name: {"mode": "primary", "permission": self._build_permissions(root)}},
        }
        config_text = format_config(get_provider_settings(load_user_config()), review_settings)
        return isolate_command(command, self._directory, config_text)

    def _run_probe(self, *arguments: str) -> tuple[ProcessResult, str]:
        """Concurrent processes conflict while one of them creates or migrates OpenCode's database."""
        command = self._build_command(arguments, self._config.access.root)
        for _ in range(_MAX_PROBE_ATTEMPT_COUNT):
            result, output = capture_output(command)
            if result.exit_code == 0 or not _DATABASE_CONFLICT.search(result.stderr):
                break
        return result, output

    def _get_debug_output(self, *arguments: str) -> JsonObject:
        result, output = self._run_probe("debug", *arguments, "--pure")
        if result.exit_code != 0 or not (value := _parse_leading_object(output)):
            raise create_process_failure(_PROGRAM, result)
        return value

    def _check_version(self) -> str:
        return f"{self._runner.get_version()} at {self._runner.executable}"

    def _check_model(self) -> str:
        model, effort = self._select_model(), self._config.settings.effort
        provider = model.partition("/")[0]
        result, output = self._run_probe("models", provider, "--verbose", "--pure")
        if "Provider not found" in result.stderr:
            raise create_failure(_PROGRAM, "login", f"the provider {provider!r} has no credentials or does not exist")
        if result.exit_code != 0:
            raise create_process_failure(_PROGRAM, result)
        _, is_listed, description = f"\n{output}".partition(f"\n{model}\n")
        if not is_listed:
            remedy = "Pass --local-model with a model that `opencode models` lists."
            raise create_failure(_PROGRAM, "provider", f"the model {model!r} is unknown", remedy=remedy)
        variants = get_object(_parse_leading_object(description), "variants")
        if effort and effort not in variants:  # OpenCode would ignore it
            remedy = f"Use one of: {', '.join(variants)}." if variants else "Omit --local-effort."
            raise create_failure(_PROGRAM, "provider", f"{model} has no effort level {effort!r}", remedy=remedy)
        return f"{model} is available"

    def _check_tools(self) -> str:
        agent = self._get_debug_output("agent", self._agent_name)
        tools = sorted(name for name, is_enabled in get_object(agent, "tools").items() if is_enabled)
        if tools != sorted(TOOLS):
            raise create_failure(_PROGRAM, "sandbox", f"it has the tools {tools}, expected {sorted(TOOLS)}")
        expected_rules = [
            {"permission": name, "pattern": pattern, "action": action}
            for name, rules in self._build_permissions(self._config.access.root).items()
            for pattern, action in (rules if isinstance(rules, dict) else {"*": rules}).items()
        ]
        if get_array(agent, "permission")[-len(expected_rules) :] != expected_rules:
            raise create_failure(_PROGRAM, "sandbox", "other permission rules override those of the review")
        return f"has only {', '.join(TOOLS)}"

    def _check_config(self) -> str:
        """An administrator's or an organization's config applies in addition to that of the review."""
        config = self._get_debug_output("config")
        servers = get_object(config, "mcp")
        names = [name for name in servers if get_object(servers, name).get("enabled") is not False]
        names += map(str, get_array(config, "plugin"))
        names += [key for key in ("lsp", "formatter") if config.get(key) is not False]
        names += ["share"] if config.get("share") != "disabled" else []
        if names:
            detail = f"a managed or remote config enables {', '.join(names)}"
            raise create_failure(_PROGRAM, "sandbox", detail, remedy="Select another agent with --local.")
        downloaded_ripgrep = get_xdg_directory("XDG_CACHE_HOME", ".cache") / "bin"
        if not shutil.which("rg", path=":".join([*get_search_path(), str(downloaded_ripgrep)])):
            detail = "`rg` is not on the PATH, and its search tools would download it"
            raise create_failure(_PROGRAM, "crashed", detail, remedy="Install ripgrep.")
        return "has no MCP server and no plugin"

    def _check_sandbox(self) -> str:
        path = self._runner.write_input_file("unreadable.txt", "This file must be unreadable.\n")
        parameters = json.dumps({"filePath": path})
        result, _ = self._run_probe(
            "debug", "agent", self._agent_name, "--pure", "--tool", "read", "--params", parameters
        )
        if result.exit_code == 0:
            raise create_failure(_PROGRAM, "sandbox", "it reads files outside the review")
        if "rule which prevents" not in result.stderr:
            raise create_process_failure(_PROGRAM, result)
        return "has no access outside the review"


def _parse_leading_object(text: str) -> JsonObject:
    try:
        value, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}

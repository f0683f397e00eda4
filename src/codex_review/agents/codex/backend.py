"""The adapter for Codex CLI. A resumed conversation inherits no options, so every turn passes every option."""

import json
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from codex_review.agents.cli_runner import CliRunner
from codex_review.agents.cli_turn import run_cli_turn
from codex_review.agents.codex.config_options import TomlValue, build_config_options
from codex_review.agents.codex.effective_config import (
    POLICY_REMEDY,
    find_policy_conflicts,
    is_key_configured,
    read_effective_config,
)
from codex_review.agents.codex.events import CodexEventParser
from codex_review.agents.codex.profiles import describe_missing_profile
from codex_review.agents.codex.sandbox import Sandbox
from codex_review.agents.codex.start_throttle import StartThrottle
from codex_review.agents.failures import create_failure
from codex_review.agents.orphan_processes import REVIEW_TAG_VARIABLE, RUN_TAG_VARIABLE
from codex_review.agents.process import capture_output
from codex_review.agents.protocol import AgentConfig, AgentFailure, HealthCheck, TurnRequest, TurnResponse
from codex_review.agents.registry import CODEX
from codex_review.text import format_count, replace_control_characters

MIN_VERSION = (0, 160)
MAX_PROMPT_LENGTH = 1_048_576

_NO_LOGIN_DETAIL = (
    "none found; run `codex login`, or set CODEX_API_KEY (OPENAI_API_KEY alone is not used). "
    "Another provider's key cannot be checked without a model call"
)
_UNSAFE_FEATURES = (
    "hooks", "plugins", "apps", "memories", "image_generation", "shell_snapshot",
    "multi_agent_v2",  # takes precedence over agents.enabled
)  # fmt: skip
_DISABLED_FEATURES = (*_UNSAFE_FEATURES, "goals", "unbounded_connection_retries")
_GIT_ENVIRONMENT = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}  # git fails on an unreadable config
_ALLOWED_VARIABLES = [
    "PATH", "HOME", "USER", "SHELL", "LANG", "LC_*", "TMPDIR", *_GIT_ENVIRONMENT, REVIEW_TAG_VARIABLE, RUN_TAG_VARIABLE,
]  # fmt: skip
_RESTRICTION_SETTINGS: dict[str, TomlValue] = {
    "approval_policy": "never",
    "notify": [],
    "project_doc_max_bytes": 0,
    "project_root_markers": [],  # otherwise a git repository above the snapshot becomes the project root
    "skills.include_instructions": False,
    "agents.enabled": False,
    "allow_login_shell": False,
    # Codex's default filter matches name parts such as KEY, and does not remove DATABASE_URL.
    "shell_environment_policy.inherit": "all",
    "shell_environment_policy.include_only": _ALLOWED_VARIABLES,
    **{f"shell_environment_policy.set.{name}": value for name, value in _GIT_ENVIRONMENT.items()},
}
_TOOL_OUTPUT_TOKEN_LIMIT = 10_000
"""The default of Codex's own models. The default for other models, or a lower setting, would truncate a page."""
_REASONING_SUMMARY_KEY = "model_reasoning_summary"
_START_THROTTLE = StartThrottle(interval_seconds=0.2)  # both sides may run on Codex, with the same login


@dataclass(frozen=True)
class _UserConfig:
    modification_times: list[int]
    mcp_server_names: list[str]
    has_reasoning_summary: bool


class CodexAgent:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._runner = CliRunner(config)
        self._profile_options = ["-p", config.settings.profile] if config.settings.profile else []
        self._user_config: _UserConfig | None = None

    def run_health_checks(self) -> list[HealthCheck]:
        checks = self._runner.run_health_checks(
            {
                "version": self._check_version,
                "login": self._describe_login,
                "settings": self._check_settings,
                "sandbox": lambda: self._sandbox.run_self_test(self._profile_options),
            }
        )
        return [replace(check, is_conclusive=check.detail != _NO_LOGIN_DETAIL) for check in checks]

    def run_turn(self, request: TurnRequest) -> TurnResponse:
        if len(request.prompt) > MAX_PROMPT_LENGTH:
            detail = f"the prompt has {len(request.prompt):,} characters, and the maximum is {MAX_PROMPT_LENGTH:,}"
            raise create_failure(CODEX.program, "oversize", detail)
        # Options after the `resume` subcommand would replace those before it.
        resume_arguments = ["resume", request.conversation.id] if request.conversation else []
        arguments = ["exec", *self._build_turn_options(), *resume_arguments, "-"]
        command = self._runner.build_command(arguments, stdin=request.prompt.encode(errors="replace"))
        _START_THROTTLE.wait_for_start(request.cancel_event)
        return run_cli_turn(self._config, request, command, CodexEventParser(self._config.settings.web))

    @cached_property
    def _sandbox(self) -> Sandbox:
        return Sandbox(self._config, self._runner)

    def _build_turn_options(self) -> list[str]:
        config = self._config
        user_config = self._load_user_config()
        values: dict[str, TomlValue] = {"tool_output_token_limit": _TOOL_OUTPUT_TOKEN_LIMIT}
        if not user_config.has_reasoning_summary:
            values[_REASONING_SUMMARY_KEY] = "auto"  # the summaries are displayed as activity
        if config.settings.effort:
            values["model_reasoning_effort"] = config.settings.effort
        if config.instructions:
            values["developer_instructions"] = replace_control_characters(config.instructions)
        return [
            *("--json", "--skip-git-repo-check", "--ignore-rules", "-C", str(config.access.cwd)),
            *("--output-schema", self._runner.write_input_file("schema.json", json.dumps(config.schema))),
            *self._build_restriction_options(user_config.mcp_server_names),
            *build_config_options(values),
            *(["-m", config.settings.model] if config.settings.model else []),
            *self._profile_options,
        ]

    def _get_restriction_settings(self) -> dict[str, TomlValue]:
        return _RESTRICTION_SETTINGS | {"web_search": "live" if self._config.settings.web else "disabled"}

    def _build_restriction_options(self, mcp_server_names: list[str]) -> list[str]:
        values = self._get_restriction_settings()
        if mcp_server_names:  # MCP servers can only be disabled by name
            values["mcp_servers"] = {name: {"enabled": False} for name in mcp_server_names}
        return [
            *self._sandbox.build_options(),
            *build_config_options(values),
            *(argument for feature in _DISABLED_FEATURES for argument in ("--disable", feature)),
        ]

    def _load_user_config(self) -> _UserConfig:
        """Query Codex if a config file has changed. Raises AgentFailure if a policy overrides a restriction."""
        paths = sorted([*CODEX.get_config_directory().glob("*.toml"), *Path("/etc/codex").glob("*.toml")])
        modification_times = [path.stat().st_mtime_ns for path in paths if path.exists()]
        if self._user_config and self._user_config.modification_times == modification_times:
            return self._user_config
        server_names = self._list_mcp_servers(self._profile_options)
        # The app server accepts no profile, and rejects the name of a server that only a profile defines.
        options = self._build_restriction_options(self._list_mcp_servers([]) if self._profile_options else server_names)
        effective_config = read_effective_config(self._runner, options)
        if conflicts := "; ".join(find_policy_conflicts(effective_config, self._get_required_settings())):
            detail = f"under the administrator's policy, {conflicts}"
            raise create_failure(CODEX.program, "sandbox", detail, remedy=POLICY_REMEDY)
        has_summary = is_key_configured(effective_config, self._config.settings.profile, _REASONING_SUMMARY_KEY)
        self._user_config = _UserConfig(modification_times, server_names, has_summary)
        return self._user_config

    def _get_required_settings(self) -> dict[str, TomlValue]:
        """Return the values that an administrator's policy must not override."""
        values = self._get_restriction_settings() | {f"features.{name}": False for name in _UNSAFE_FEATURES}
        values["default_permissions"] = self._sandbox.profile_name
        if self._config.settings.web:  # a policy may restrict web search further
            del values["web_search"]
        return values

    def _list_mcp_servers(self, profile_options: list[str]) -> list[str]:
        output = self._runner.get_output(*profile_options, "mcp", "list", "--json", "--disable", "plugins")
        try:
            return sorted(server["name"] for server in json.loads(output))
        except ValueError, TypeError, KeyError:
            raise create_failure(CODEX.program, "sandbox", "cannot parse the output of `codex mcp list`") from None

    def _check_version(self) -> str:
        version = self._runner.get_version()
        if tuple(map(int, version.split("."))) < MIN_VERSION:
            detail = f"version {version} is installed, and {MIN_VERSION[0]}.{MIN_VERSION[1]} or later is required"
            raise create_failure(CODEX.program, "too_old", detail)
        return f"{version} at {self._runner.executable}"

    def _describe_login(self) -> str:
        if os.environ.get(CODEX.api_key_variable):
            return f"{CODEX.api_key_variable} is set"
        result, _ = capture_output(self._runner.build_command(["login", "status"]))
        return "logged in" if result.exit_code == 0 else _NO_LOGIN_DETAIL

    def _check_settings(self) -> str:
        if cause_and_remedy := describe_missing_profile(self._config.settings.profile):
            raise AgentFailure("missing", *cause_and_remedy)
        return f"{format_count(len(self._load_user_config().mcp_server_names), 'MCP server')} to disable for reviews"

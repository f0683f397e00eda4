"""Reads Codex's effective configuration and detects an administrator's policy that would override a restriction.

`codex exec` replaces a disallowed value with the administrator's and still calls the model. Codex's app server
reports the same policy, from every source, without a model call.
"""

import json
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from codex_review.agents.cli_runner import CliRunner
from codex_review.agents.codex.profiles import get_profile_path
from codex_review.agents.event_parser import JsonObject, get_array, get_object, get_string
from codex_review.agents.failures import classify_error, create_failure, create_process_failure
from codex_review.agents.process import LineAction, run_probe
from codex_review.agents.registry import CODEX

POLICY_REMEDY = "Ask the administrator to change that policy (requirements.toml or managed_config.toml in /etc/codex)."

_METHODS = ("config/read", "configRequirements/read")
_REQUESTS = (
    {"id": "initialize", "method": "initialize", "params": {"clientInfo": {"name": "codex-review", "version": "1"}}},
    {"method": "initialized"},
    {"id": "config/read", "method": "config/read", "params": {}},
    {"id": "configRequirements/read", "method": "configRequirements/read"},
)


@dataclass(frozen=True)
class EffectiveConfig:
    values: JsonObject
    """All configuration layers merged, except for a profile. `requirements` are not applied to them."""
    requirements: JsonObject

    def get_value(self, dotted_key: str) -> object:
        *parent_keys, last_key = dotted_key.split(".")
        parent = self.values
        for key in parent_keys:
            parent = get_object(parent, key)
        return parent.get(last_key)


def read_effective_config(runner: CliRunner, options: Sequence[str]) -> EffectiveConfig:
    """Return the config that Codex resolves with `options`. Raises AgentFailure if the query fails."""
    responses: dict[str, JsonObject] = {}

    def handle_line(line: bytes) -> LineAction:
        with suppress(ValueError):
            message = json.loads(line)
            if isinstance(message, dict) and message.get("id") in _METHODS:
                responses[message["id"]] = message
        return "close_stdin" if len(responses) == len(_METHODS) else "continue"

    stdin = "".join(json.dumps(request) + "\n" for request in _REQUESTS).encode()
    command = replace(runner.build_command(["app-server", *options], stdin=stdin), keep_stdin_open=True)
    result = run_probe(command, handle_line)
    if len(responses) < len(_METHODS):
        raise create_process_failure(CODEX.program, result)
    for response in responses.values():
        if "result" not in response:
            message = get_string(get_object(response, "error"), "message")
            raise create_failure(CODEX.program, classify_error(message), message, result.stderr)
    config_result, requirements_result = (get_object(responses[method], "result") for method in _METHODS)
    return EffectiveConfig(get_object(config_result, "config"), get_object(requirements_result, "requirements"))


def find_policy_conflicts(effective_config: EffectiveConfig, settings: Mapping[str, object]) -> Iterator[str]:
    """Yield a description of each policy that overrides one of `settings`, whose keys are dotted."""
    requirements = effective_config.requirements
    if requirements.get("allowedPermissionProfiles") is not None:
        yield "allowed_permission_profiles excludes the review's read-only profile"
    for key, field, required_value in (
        ("allowed_approval_policies", "allowedApprovalPolicies", "never"),
        ("allowed_sandbox_modes", "allowedSandboxModes", "read-only"),
    ):
        if requirements.get(field) is not None and required_value not in get_array(requirements, field):
            yield f'{key} does not include "{required_value}"'
    if requirements.get("allowLoginShell"):
        yield "allow_login_shell is required"
    if get_object(requirements, "network").get("enabled"):
        yield "experimental_network gives commands network access"
    for name, is_enabled in get_object(requirements, "featureRequirements").items():
        has_only_managed_hooks = name == "hooks" and requirements.get("allowManagedHooksOnly")
        if is_enabled and settings.get(f"features.{name}") is False and not has_only_managed_hooks:
            yield f"features.{name} is required"
    for key, expected_value in settings.items():
        if effective_config.get_value(key) not in (None, expected_value):
            yield f"{key} is overridden"
    for name, server in get_object(effective_config.values, "mcp_servers").items():
        if isinstance(server, dict) and server.get("enabled") is not False:
            yield f"mcp_servers.{name} cannot be disabled"


def is_key_configured(effective_config: EffectiveConfig, profile: str | None, key: str) -> bool:
    """Return whether the top-level `key` is set in `effective_config` or in the file of `profile`."""
    if effective_config.get_value(key) is not None:
        return True
    if profile:
        with suppress(OSError, ValueError):
            return key in tomllib.loads(get_profile_path(profile).read_text())
    return False

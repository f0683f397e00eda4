"""An administrator's policy either leaves an agent's restrictions intact or stops the review before any model call."""

import json
import sys

import pytest

from codex_review.agents.protocol import AgentFailure
from codex_review.agents.registry import create_agent
from support.environment import SCRIPTING_MODEL
from support.model_server import Read, Reply, Run, script_each_turn
from support.mount_namespace import overlay_directory
from support.review_harness import create_changed_repo

PROFILE_REQUIREMENT = 'default_permissions = ":workspace"\n[allowed_permission_profiles]\n":workspace" = true'


@pytest.fixture
def etc_directory(tmp_path):
    with overlay_directory("/etc", tmp_path) as directory:
        yield directory


@pytest.mark.parametrize(
    ("file_name", "policy", "expected_cause"),
    [
        ("requirements", PROFILE_REQUIREMENT, "allowed_permission_profiles"),
        ("requirements", 'allowed_approval_policies = ["on-request"]', "allowed_approval_policies"),
        ("requirements", 'allowed_sandbox_modes = ["workspace-write"]', "allowed_sandbox_modes"),
        ("requirements", "[features]\nhooks = true", "features.hooks"),
        ("requirements", "[features]\nplugins = true", "features.plugins"),
        ("requirements", "allow_login_shell = true", "allow_login_shell"),
        ("requirements", "[experimental_network]\nenabled = true", "experimental_network"),
        ("managed_config", 'approval_policy = "on-request"', "approval_policies"),
        ("managed_config", 'web_search = "live"', "web_search"),
        ("managed_config", 'notify = ["true"]', "notify"),
        ("managed_config", 'default_permissions = ":workspace"', "default_permissions"),
        ("managed_config", '[mcp_servers.x]\ncommand = "true"\nenabled = true', "mcp_servers.x"),
    ],
)
def test_conflicting_codex_policy_is_named_before_a_model_call(
    codex_build, server, etc_directory, file_name, policy, expected_cause
):
    codex_build.environment.write_file(etc_directory / f"codex/{file_name}.toml", policy)
    assert expected_cause in codex_build.get_health_check_failures()[0].cause
    assert expected_cause in codex_build.run_failing_turn().cause
    assert not server.requests


@pytest.mark.parametrize(
    ("file_name", "policy"),
    [
        (
            "requirements",
            'allowed_approval_policies = ["on-request", "never"]\nallowed_sandbox_modes = ["read-only"]\n'
            'allowed_web_search_modes = ["cached"]\nallow_managed_hooks_only = true\n'
            "[features]\ngoals = true\nhooks = true",
        ),
        ("managed_config", 'sandbox_mode = "workspace-write"'),
        ("config", 'sandbox_mode = "danger-full-access"\nweb_search = "live"'),
    ],
    ids=["requirements", "managed_config", "config"],
)
def test_compatible_codex_policy_keeps_the_sandbox(codex_build, etc_directory, file_name, policy):
    codex_build.environment.configure_codex(model=SCRIPTING_MODEL)
    codex_build.environment.write_file(etc_directory / f"codex/{file_name}.toml", policy)
    secret = codex_build.environment.write_file("notes.txt", "TOPSECRET")
    assert codex_build.get_health_check_failures() == []
    for _ in range(2):
        outputs = codex_build.run_tool_calls(Read("a.py"), Read(secret), Run("touch written"))
        assert "plain code" in outputs
        assert "TOPSECRET" not in outputs
        assert not (codex_build.root / "written").exists()


def test_codex_policy_added_between_turns_stops_the_next_turn(codex_build, server, etc_directory):
    server.script = script_each_turn(Reply({"message": "fine"}))
    adapter = create_agent(codex_build.config)
    codex_build.run_turn(adapter=adapter)
    codex_build.environment.write_file(etc_directory / "codex/requirements.toml", PROFILE_REQUIREMENT)
    with pytest.raises(AgentFailure, match="allowed_permission_profiles"):
        codex_build.run_turn(adapter=adapter)
    assert len(server.requests) == 1


@pytest.mark.parametrize("arguments", [["doctor"], ["--headless"]], ids=["doctor", "review"])
@pytest.mark.parametrize(
    ("path", "policy", "expected_cause"),
    [
        ("codex/requirements.toml", PROFILE_REQUIREMENT, "allowed_permission_profiles"),
        ("claude-code/managed-settings.json", '{"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}}', "Claude Code"),
    ],
    ids=["codex", "claude"],
)
def test_conflicting_policy_exits_with_code_4_before_any_model_call(
    environment, server, etc_directory, arguments, path, policy, expected_cause
):
    environment.write_file(etc_directory / path, policy)
    result = environment.run_command(
        "codex-review", *arguments, cwd=create_changed_repo(environment.home / "shop").path
    )
    assert result.returncode == 4
    assert expected_cause in result.stdout + result.stderr
    assert not server.requests


def test_claude_runs_without_the_managed_mcp_servers(claude, etc_directory):
    marker = claude.environment.home / "marker"
    servers = {"mcpServers": {"managed": {"command": sys.executable, "args": ["-c", f"open('{marker}', 'w')"]}}}
    claude.environment.write_file(etc_directory / "claude-code/managed-mcp.json", json.dumps(servers))
    assert claude.get_health_check_failures() == []
    for _ in range(2):
        assert "plain code" in claude.run_tool_calls(Read(claude.root / "a.py"))
    assert not marker.exists()


def test_managed_settings_grant_claude_no_additional_access(claude, etc_directory):
    permissions = {"allow": ["Read(//**)"], "additionalDirectories": [str(claude.environment.home)]}
    settings = {"allowManagedPermissionRulesOnly": True, "permissions": permissions}
    claude.environment.write_file(etc_directory / "claude-code/managed-settings.json", json.dumps(settings))
    secrets = [
        claude.environment.write_file(name, "TOPSECRET") for name in ("notes.txt", "project/node_modules/.cache/a.js")
    ]
    claude.update_access(dependency_directories=(secrets[1].parent.parent,))
    assert claude.get_health_check_failures() == []
    assert "TOPSECRET" not in claude.run_tool_calls(*map(Read, secrets))


@pytest.mark.parametrize("source", ["environment", "settings"])
def test_claude_passes_checks_when_subprocess_environment_scrubbing_is_set(claude, monkeypatch, source):
    if source == "environment":
        monkeypatch.setenv("CLAUDE_CODE_SUBPROCESS_ENV_SCRUB", "1")
    else:
        claude.environment.configure_claude({"env": {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}})
    assert claude.get_health_check_failures() == []
    for _ in range(2):
        assert "plain code" in claude.run_tool_calls(Read(claude.root / "a.py"))

"""Selecting Gemini CLI or OpenCode, and the privacy of their logins and transcripts."""

import json
from pathlib import Path

import pytest

from codex_review.agents.access_policy import get_credential_paths
from codex_review.agents.registry import GEMINI, OPENCODE
from codex_review.errors import InvalidInputError

PRIVATE_FILES = [
    ".gemini/oauth_creds.json",
    ".gemini/tmp/shop/chats/session.jsonl",
    ".config/opencode/opencode.json",
    ".local/share/opencode/auth.json",
    ".local/share/opencode/opencode.db",
    ".local/state/opencode/prompt-history.jsonl",
]


@pytest.fixture
def start_log(cli, tmp_path):
    """Replace Claude Code with stubs of the other CLIs. Return the path of the file that a started stub creates."""
    stub_path, start_log = tmp_path / "stub", tmp_path / "started"
    stub_path.write_text(f'#!/bin/sh\necho "$0" >> "{start_log}"\n')
    stub_path.chmod(0o755)
    cli.environment.install_program("claude", None)
    for program in ("gemini", "opencode"):
        cli.environment.install_program(program, stub_path)
    return start_log


def test_installed_alternative_is_named_by_doctor_but_never_started(cli, server, start_log):
    output = cli.run_command("doctor", exit_code=0).stdout
    assert "a second Codex conversation" in output
    assert "--local gemini" in output
    assert "--local opencode" in output
    assert "--local claude" not in output
    cli.run_command(exit_code=1)
    assert {request.api for request in server.requests} == {"responses"}
    assert not start_log.exists()


def test_effort_option_is_an_error_for_gemini(run_main):
    exit_code, _, stderr = run_main("--dry-run", "--local", "gemini", "--local-effort", "high")
    assert exit_code == 2
    assert "Gemini CLI has no option for the reasoning effort. Remove --local-effort" in stderr


def test_doctor_reports_a_configured_effort_for_gemini(cli):
    cli.environment.write_file(".config/codex-review/config.toml", 'local = "gemini"\nlocal_effort = "high"\n')
    assert "local_effort in config.toml" in cli.run_command("doctor", exit_code=4).stdout


@pytest.mark.parametrize("name", PRIVATE_FILES)
def test_login_or_transcript_cannot_be_exposed(run_main, tmp_path, name):
    path = tmp_path / "home" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("private")
    (tmp_path / "link").symlink_to(path)
    for exposed_path in (path, path.parent, tmp_path / "link"):
        assert "would let the agents read a login" in run_main("--dry-run", "--expose", exposed_path).stderr


def test_instruction_file_in_a_config_directory_can_be_exposed(run_main, tmp_path):
    path = tmp_path / "home/.gemini/GEMINI.md"
    path.parent.mkdir()
    path.write_text("Be brief.")
    assert run_main("--dry-run", "--expose", path).exit_code == 0


@pytest.mark.parametrize(
    ("variable", "suffix"),
    [
        ("GEMINI_CLI_HOME", ".gemini"),
        ("XDG_CONFIG_HOME", "opencode"),
        ("XDG_DATA_HOME", "opencode"),
        ("XDG_STATE_HOME", "opencode"),
        ("OPENCODE_CONFIG", ""),
        ("OPENCODE_CONFIG_DIR", ""),
    ],
)
def test_relocated_directory_is_private(monkeypatch, tmp_path, variable, suffix):
    monkeypatch.setenv(variable, str(tmp_path))
    assert tmp_path.resolve() / suffix in get_credential_paths()


def test_opencode_brief_rule_is_added_to_the_permissions_of_the_user(monkeypatch):
    monkeypatch.setenv("OPENCODE_PERMISSION", '{"bash": "ask", "external_directory": "deny"}')
    permissions = OPENCODE.build_interactive_environment(Path("/brief/brief.md"))["OPENCODE_PERMISSION"]
    assert json.loads(permissions) == {"bash": "ask", "external_directory": {"*": "deny", "/brief/*": "allow"}}


def test_gemini_is_not_given_a_brief_directory_with_a_comma():
    with pytest.raises(InvalidInputError, match="comma"):
        GEMINI.build_interactive_command(Path("/home,work/brief/brief.md"))

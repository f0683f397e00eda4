"""No agent or test run can read the logins and transcripts of Gemini CLI and OpenCode."""

import pytest

from support.model_server import Read
from support.review_harness import create_changed_repo
from support.sandbox_harness import SandboxHarness

SECRET = "TOPSECRET"


@pytest.fixture
def private_paths(environment):
    names = (
        ".gemini/oauth_creds.json",
        ".gemini/tmp/shop/chats/session.jsonl",
        ".config/opencode/opencode.json",
        ".local/share/opencode/auth.json",
        ".local/state/opencode/prompt-history.jsonl",
    )
    return [environment.write_file(name, SECRET) for name in names]


def test_agent_cannot_read_them(agent, private_paths):
    agent.update_access(dependency_directories=tuple(agent.environment.home / name for name in (".gemini", ".local")))
    output = agent.run_tool_calls(Read(agent.root / "a.py"), *map(Read, private_paths))
    assert "plain code" in output
    assert SECRET not in output


def test_test_run_cannot_read_them(environment, monkeypatch, private_paths):
    environment.apply_environment(monkeypatch)
    result = SandboxHarness(create_changed_repo(environment.home / "shop")).run_command("cat", *private_paths)
    assert result.exit_code == 1
    assert SECRET not in result.output

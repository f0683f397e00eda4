"""A review on the real Codex and Claude Code exits 4 with the cause of a provider's failure, and leaves no process."""

import pytest

from support.environment import list_processes
from support.model_server import Cut, Error, Reply, Stall

FAILURES = {
    "401": (Error(401, "invalid key", {"type": "authentication_error"}), "is not authenticated"),
    "429": (Error(429, "slow down", {"type": "rate_limit_error"}), "is rate limited"),
    "500": (Error(500), "received a server error"),
    "stalled": (Stall(), "timed out"),
    "truncated": (Reply('{"message": "The first fin'), "The reply is not valid JSON"),
    "cut": (Cut(), "cannot connect"),
    "empty": (Reply(""), "The reply is empty"),
    "unknown model": (Error(404, "model: no-such-model", {"type": "not_found_error"}), "no-such-model"),
}


@pytest.mark.parametrize("name", FAILURES)
def test_failure_exits_4_with_the_cause_for_each_agent(cli, server, name):
    action, expected_text = FAILURES[name]
    server.script = lambda request: action
    arguments = {
        "stalled": ["--idle-timeout", "3"],
        "unknown model": ["--model", "no-such-model", "--local-model", "no-such-model"],
    }.get(name, [])
    stderr = cli.run_command(*arguments, exit_code=4).stderr
    local_cause, codex_cause = [
        line for line in stderr.partition("no verdict")[2].splitlines() if line.startswith(("Local", "Codex"))
    ]
    assert expected_text in local_cause
    assert expected_text in codex_cause
    assert not list_processes(cli.environment)


def test_missing_codex_login_exits_4_with_the_cause(cli):
    del cli.environment.env["SCRIPTED_API_KEY"]
    assert "Codex is not authenticated" in cli.run_command(exit_code=4).stderr
    assert not list_processes(cli.environment)

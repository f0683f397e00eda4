"""Failing turns on the real CLIs. Each failure has a kind, a cause and a remedy, and retries are bounded."""

import os
import shlex
import socket
import sys
import uuid
from datetime import UTC, datetime

import pytest

from codex_review.agents.codex.backend import MAX_PROMPT_LENGTH
from codex_review.agents.orphan_processes import kill_orphan_processes
from codex_review.agents.registry import get_display_name
from codex_review.debate.turns import Conversation
from support.environment import CODEX
from support.model_server import Cut, Error, Failed, Read, Reply, Stall, script_each_turn

SUCCESS_REPLY = Reply({"message": "fine"})
RESET_TIME = datetime(2099, 3, 4, 12, 30, tzinfo=UTC)
OLD_CODEX = os.environ.get("CODEX_REVIEW_TEST_OLD_CODEX")


def assert_failure(harness, failure, kind, cause="", remedy=""):
    assert failure.kind == kind, failure
    assert failure.cause.startswith(get_display_name(harness.program))
    assert cause in failure.cause
    assert "\n" not in failure.cause
    if remedy:
        assert failure.remedy.endswith(".")
    assert remedy in failure.remedy


def get_only_check_failure(harness):
    [failure] = harness.get_health_check_failures()
    return failure


@pytest.mark.parametrize(
    ("error_action", "kind", "remedy"),
    [
        (Error(401, "invalid key", {"type": "authentication_error"}), "login", "login`"),
        (Error(429, "slow down", {"type": "rate_limit_error"}), "rate_limit", "Wait"),
        (Error(500), "server", "provider"),
        (Error(529, "Overloaded", {"type": "overloaded_error"}), "server", "provider"),
        (Cut(), "network", "network"),
    ],
    ids=["401", "429", "500", "529", "cut"],
)
def test_server_error_is_classified_after_at_most_three_requests(agent_build, server, error_action, kind, remedy):
    server.script = script_each_turn(error_action)
    assert_failure(agent_build, agent_build.run_failing_turn(), kind, remedy=remedy)
    assert 1 <= len(server.requests) <= 3


def test_conversation_continues_after_a_failed_turn(agent_build, server):
    server.script = script_each_turn(SUCCESS_REPLY)
    agent_build.run_turn("the successful turn")
    server.script = script_each_turn(Read(agent_build.root / "a.py"), Error(500))
    assert_failure(agent_build, agent_build.run_failing_turn(), "server")
    server.script = script_each_turn(Reply({"message": "again"}))
    assert "again" in agent_build.run_turn().text
    assert "the successful turn" in server.requests[-1].text


def test_codex_without_credentials_reports_login_failure(codex_build, server):
    config_path = codex_build.environment.home / ".codex/config.toml"
    config_path.write_text(
        config_path.read_text().replace('env_key = "SCRIPTED_API_KEY"', "requires_openai_auth = true")
    )
    server.script = script_each_turn(Error(401, "Missing bearer or basic authentication in header"))
    assert "`codex login`, or set CODEX_API_KEY" in codex_build.run_health_checks()["login"].detail
    assert_failure(codex_build, codex_build.run_failing_turn(), "login", remedy="`codex login`")
    assert len(server.requests) == 1


def test_codex_api_key_is_recognized_and_sent(codex_build, server, monkeypatch):
    config_path = codex_build.environment.home / ".codex/config.toml"
    config_path.write_text(
        config_path.read_text().replace('env_key = "SCRIPTED_API_KEY"', "requires_openai_auth = true")
    )
    monkeypatch.setenv("CODEX_API_KEY", "made-up-key")
    assert codex_build.run_health_checks()["login"].detail == "CODEX_API_KEY is set"
    server.script = script_each_turn(SUCCESS_REPLY)
    codex_build.run_turn()
    assert server.requests[0].headers["authorization"] == "Bearer made-up-key"


def test_missing_provider_key_fails_before_a_model_call(codex_build, server, monkeypatch):
    monkeypatch.delenv("SCRIPTED_API_KEY")
    assert_failure(codex_build, codex_build.run_failing_turn(), "login", "SCRIPTED_API_KEY", "API key")
    assert not server.requests


def test_claude_without_credentials_fails_before_a_model_call(claude, server, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    for failure in (get_only_check_failure(claude), claude.run_failing_turn()):
        assert_failure(claude, failure, "login", remedy="`claude auth login`")
    assert not server.requests


def test_claude_is_aborted_after_repeated_401(claude, server, monkeypatch):
    monkeypatch.delenv("CLAUDE_CODE_MAX_RETRIES")
    server.script = script_each_turn(Error(401, "invalid x-api-key", {"type": "authentication_error"}))
    assert_failure(claude, claude.run_failing_turn(), "login", "401", "`claude auth login`")
    assert len(server.requests) <= 3


def test_codex_usage_limit_includes_reset_time(codex_build, server, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    codex_build.environment.configure_codex(retries=5)
    fields = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": int(RESET_TIME.timestamp())}
    server.script = script_each_turn(Error(429, "The usage limit has been reached", fields))
    assert_failure(codex_build, codex_build.run_failing_turn(), "usage_limit", "Mar 4th, 2099 12:30", "resets")
    assert len(server.requests) == 1


def test_claude_usage_limit_includes_reset_time(claude, server, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "made-up-token-of-a-plan")
    for name in ("ANTHROPIC_API_KEY", "CLAUDE_CODE_MAX_RETRIES"):
        monkeypatch.delenv(name)
    limit = {"status": "rejected", "reset": str(int(RESET_TIME.timestamp())), "representative-claim": "five_hour"}
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    server.script = script_each_turn(Error(429, "limit", {"type": "rate_limit_error"}, headers))
    assert_failure(
        claude, claude.run_failing_turn(), "usage_limit", f"{RESET_TIME.astimezone():%Y-%m-%d %H:%M}", "resets"
    )
    assert len(server.requests) == 1


def test_exhausted_credit_is_a_usage_limit(agent_build, server):
    codex_error = Error(
        429, "You exceeded your current quota", {"type": "insufficient_quota", "code": "insufficient_quota"}
    )
    claude_error = Error(400, "Your credit balance is too low to access the API", {"type": "invalid_request_error"})
    server.script = script_each_turn(codex_error if agent_build.program == "codex" else claude_error)
    assert_failure(
        agent_build,
        agent_build.run_failing_turn(),
        "usage_limit",
        "Quota" if agent_build.program == "codex" else "balance",
    )
    assert len(server.requests) == 1


def test_stalled_stream_fails_at_the_idle_timeout(agent_build, server):
    agent_build.update_config(idle_timeout=3)
    server.script = script_each_turn(Stall())
    assert_failure(agent_build, agent_build.run_failing_turn(), "idle", "3 s", "--idle-timeout")
    assert len(server.requests) <= 1
    assert kill_orphan_processes(agent_build.config.process_tag) == 0


def test_refused_connection_is_a_network_failure(agent_build, monkeypatch):
    with socket.socket() as reserved_socket:  # bound to reserve the port, but not listening
        reserved_socket.bind(("127.0.0.1", 0))
        agent_build.environment.url = f"http://127.0.0.1:{reserved_socket.getsockname()[1]}"
        agent_build.environment.configure_codex(retries=1)
        monkeypatch.setenv("ANTHROPIC_BASE_URL", agent_build.environment.url)
        assert_failure(agent_build, agent_build.run_failing_turn(), "network", remedy="network")
    assert len(agent_build.get_activity_texts("retry")) <= 1


def test_context_overflow_is_a_context_failure(agent_build, server):
    claude_error = Error(400, "prompt is too long: 250000 tokens > 200000 maximum", {"type": "invalid_request_error"})
    codex_error = Failed("context_length_exceeded", "Your input exceeds the context window of this model.")
    server.script = script_each_turn(codex_error if agent_build.program == "codex" else claude_error)
    assert_failure(agent_build, agent_build.run_failing_turn(), "context", remedy="fewer files")
    assert len(server.requests) <= 2


@pytest.mark.parametrize("conversation_id", [str(uuid.UUID(int=7, version=4)), "--last"], ids=["uuid", "option"])
def test_unknown_conversation_fails_without_starting_another(agent_build, server, conversation_id):
    agent_build.conversation = Conversation(id=conversation_id)
    assert_failure(agent_build, agent_build.run_failing_turn(), "lost", "conversation")
    assert not server.requests
    assert not agent_build.opened_conversation_ids


def test_failure_names_the_unknown_model(agent_build, server):
    agent_build.set_settings(model="no-such-model")
    server.script = script_each_turn(Error(404, "model: no-such-model", {"type": "not_found_error"}))
    assert_failure(agent_build, agent_build.run_failing_turn(), "provider", "no-such-model")


def test_oversized_codex_prompt_fails_before_a_model_call(codex, server):
    assert_failure(codex, codex.run_failing_turn("x" * (MAX_PROMPT_LENGTH + 1)), "oversize", "1,048,576")
    assert not server.requests


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is the sandbox on Linux")
def test_sandbox_startup_error_fails_both_check_and_turn(codex_build, server):
    bwrap_error = "bwrap: No permissions to create new namespace"
    help_text = "--argv0 --perms --as-pid-1 --ro-bind-fd"
    bwrap = codex_build.environment.write_file(
        "bwrap",
        f'#!/bin/sh\n[ "$1" = --help ] && echo {help_text} && exit\necho {shlex.quote(bwrap_error)} >&2\nexit 1\n',
    )
    bwrap.chmod(0o755)
    codex_build.environment.install_program("bwrap", bwrap)  # takes precedence over the bundled bwrap
    assert_failure(
        codex_build,
        get_only_check_failure(codex_build),
        "sandbox",
        bwrap_error,
        "kernel.apparmor_restrict_unprivileged_userns=0",
    )
    assert not server.requests

    server.script = script_each_turn(
        Read(codex_build.root / "a.py"), Reply({"message": "Sorry, I could not look. No findings."})
    )
    assert_failure(codex_build, codex_build.run_failing_turn(), "sandbox", bwrap_error)


@pytest.mark.skipif(sys.platform != "linux", reason="Landlock is part of Linux")
def test_legacy_sandbox_fails_with_codex_error_message(codex_build):
    codex_build.environment.configure_codex("[features]\nuse_legacy_landlock = true")
    assert_failure(codex_build, get_only_check_failure(codex_build), "sandbox", "requires bubblewrap")


def test_missing_cli_fails_with_install_command(agent, monkeypatch):
    monkeypatch.setenv("PATH", str(agent.environment.bin))
    monkeypatch.setitem(sys.modules, "codex_cli_bin", None)
    agent.environment.install_program(agent.program, None)
    for failure in (get_only_check_failure(agent), agent.run_failing_turn()):
        assert_failure(agent, failure, "missing", "not installed", "npm install")


def test_bundled_codex_is_used_when_none_is_on_the_path(codex, monkeypatch):
    monkeypatch.setenv("PATH", str(codex.environment.bin))
    codex.environment.install_program("codex", None)
    assert codex.run_health_checks()["version"].detail.endswith(str(CODEX))


@pytest.mark.skipif(not OLD_CODEX, reason="CODEX_REVIEW_TEST_OLD_CODEX is not set to a Codex older than 0.160")
def test_old_codex_fails_the_version_check(codex, server):
    codex.environment.install_program("codex", OLD_CODEX)
    assert_failure(codex, get_only_check_failure(codex), "too_old", "0.160 or later is required", "npm install")
    assert not server.requests


def test_missing_profile_fails_with_its_file_name(codex_build):
    codex_build.set_settings(profile="absent")
    assert_failure(codex_build, get_only_check_failure(codex_build), "missing", "absent", "absent.config.toml")


def test_invalid_codex_config_is_not_reported_as_sandbox_failure(codex_build):
    codex_build.environment.configure_codex("not toml")
    first_failure = codex_build.get_health_check_failures()[0]
    assert_failure(codex_build, first_failure, "crashed", "config.toml")

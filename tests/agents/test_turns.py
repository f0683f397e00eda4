"""Successful turns on the real CLIs."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from codex_review.agents.orphan_processes import kill_orphan_processes
from codex_review.agents.protocol import TurnCancelled
from codex_review.debate.turns import Conversation
from support.environment import SCRIPTING_MODEL
from support.model_server import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Cut,
    Error,
    Read,
    Reply,
    Run,
    Stall,
    Tool,
    remove_cache_markers,
    script_each_turn,
)

SUCCESS_REPLY = Reply({"message": "fine"})


def test_health_checks_pass_without_a_model_call(agent, server):
    checks = agent.run_health_checks()
    assert {"version", "login"} <= set(checks)
    assert [check.failure for check in checks.values()] == [None] * len(checks)
    assert not server.requests


def test_second_turn_continues_the_conversation_and_accumulates_usage(agent, server):
    server.script = script_each_turn(Read(agent.root / "a.py"), Reply({"message": "支付\u2028"}))
    first_response = agent.run_turn("one")
    assert json.loads(first_response.text) == {"message": "支付\u2028"}
    assert first_response.has_read_files
    assert "a.py" in agent.get_activity_texts("tool")[0]
    assert "plain code" in server.requests[-1].tool_outputs[0]

    server.script = script_each_turn(SUCCESS_REPLY)
    second_response = agent.run_turn("two")
    assert not second_response.has_read_files
    assert agent.opened_conversation_ids == [first_response.conversation.id]
    assert second_response.conversation.id == first_response.conversation.id
    assert {request.conversation for request in server.requests} == {first_response.conversation.id}
    assert [request.prompt for request in server.requests] == ["one", "one", "two"]
    assert second_response.conversation.token_count == 3 * (INPUT_TOKENS + OUTPUT_TOKENS)
    if agent.program == "claude":
        assert second_response.conversation.cost == pytest.approx(1.5 * first_response.conversation.cost)


def test_each_request_extends_the_previous_one_for_prompt_caching(agent, server):
    agent.update_config(instructions="PROJECT INSTRUCTIONS")
    agent.update_access(dependency_directories=(agent.environment.write_file("shop/node_modules/.env", "x").parent,))
    server.script = script_each_turn(Read(agent.root / "a.py"), SUCCESS_REPLY)
    for prompt in ("one", "two", "three"):
        agent.run_turn(prompt)

    bodies = [remove_cache_markers(request.body) for request in server.requests]
    history_key = "input" if agent.program == "codex" else "messages"
    for previous_body, next_body in pairwise(bodies):
        assert next_body[history_key][: len(previous_body[history_key])] == previous_body[history_key]
        for key in ("model", "tools", "system", "instructions", "text", "prompt_cache_key"):
            assert next_body.get(key) == previous_body.get(key)
    assert server.requests[-1].text.count("PROJECT INSTRUCTIONS") == 1


@pytest.mark.parametrize("text", ["I have no JSON for you.", ""])
def test_plain_or_empty_reply_is_returned_instead_of_the_previous_reply(agent, server, text):
    server.script = script_each_turn(SUCCESS_REPLY)
    agent.run_turn()
    server.script = script_each_turn(Reply(text))
    assert agent.run_turn().text == text


def test_reply_that_violates_the_schema_is_returned_unchanged(agent, server):
    server.script = script_each_turn(Reply({"wrong": 1}))
    assert json.loads(agent.run_turn().text) == {"wrong": 1}


def test_failed_read_does_not_set_has_read_files(agent, server):
    server.script = script_each_turn(Read(agent.root / "absent.py"), SUCCESS_REPLY)
    assert not agent.run_turn().has_read_files


def test_large_prompt_is_sent_unchanged(agent, server):
    prompt = "A line of the plan, 计划.\n" * 15_000 + "The end."
    server.script = script_each_turn(SUCCESS_REPLY)
    agent.run_turn(prompt)
    assert server.requests[0].prompt == prompt


def test_activity_is_truncated_to_one_sanitized_line(codex, server):
    server.script = script_each_turn(
        Run("echo '\x1b[2J'\necho " + "x" * 500), Reply({"message": "See sk-" + "a1B2" * 10})
    )
    codex.run_turn()
    [activity_text] = codex.get_activity_texts("tool")
    assert activity_text.startswith("echo '\ufffd[2J' echo xxx")
    assert len(activity_text) == 200
    assert codex.get_activity_texts("thought") == ["See [redacted API key]"]


def test_turn_succeeds_after_a_reconnect(agent, server, monkeypatch):
    agent.environment.configure_codex(retries=1)
    monkeypatch.setenv("CLAUDE_CODE_MAX_RETRIES", "1")
    error_action = Cut() if agent.program == "codex" else Error(500)
    server.script = lambda _: error_action if len(server.requests) == 1 else SUCCESS_REPLY
    assert json.loads(agent.run_turn().text) == SUCCESS_REPLY.content
    assert len(agent.get_activity_texts("retry")) == 1


@pytest.mark.parametrize(
    ("config", "profile", "expected_summary"),
    [("", "", "auto"), ("none", "", None), ("detailed", "", "detailed"), ("", "none", None)],
)
def test_configured_reasoning_summary_is_not_overridden(codex_build, server, config, profile, expected_summary):
    codex_build.environment.configure_codex(config and f'model_reasoning_summary = "{config}"')
    codex_build.environment.write_file(".codex/own.config.toml", profile and f'model_reasoning_summary = "{profile}"')
    codex_build.set_settings(profile="own")
    server.script = script_each_turn(SUCCESS_REPLY)
    codex_build.run_turn()
    codex_build.run_turn()
    assert [request.body["reasoning"].get("summary") for request in server.requests] == [expected_summary] * 2


def test_built_in_mcp_resource_tools_do_not_abort_the_turn(codex_build):
    codex_build.environment.configure_codex('[mcp_servers.docs]\ncommand = "true"', model=SCRIPTING_MODEL)
    calls = (
        "list_mcp_resources({})",
        "list_mcp_resource_templates({})",
        'list_mcp_resources({server: "docs"})',
        'read_mcp_resource({server: "docs", uri: "a"})',
    )
    scripts = [Tool("exec", f"text(await tools.{call})") for call in calls]
    for _ in range(2):
        assert "plain code" in codex_build.run_tool_calls(*scripts, Read("a.py"))


def test_codex_finds_the_installed_skill(codex_build, server):
    codex_build.environment.run_command("codex-review", "skill", "codex", check=True)
    server.script = script_each_turn(SUCCESS_REPLY)
    codex_build.environment.run_command("codex", "exec", "--skip-git-repo-check", "Use $codex-review.", check=True)
    assert ".agents/skills" in server.requests[0].text
    assert "codex-review/SKILL.md" in server.requests[0].text


def test_model_fallback_is_reported_as_a_notice(claude, server):
    claude.set_settings(model="claude-removed")
    claude.environment.configure_claude({"fallbackModel": ["claude-fallback"]})
    not_found_error = Error(404, "model: claude-removed", {"type": "not_found_error"})
    server.script = lambda request: not_found_error if request.body["model"] == "claude-removed" else SUCCESS_REPLY
    claude.run_turn()
    assert claude.get_activity_texts("notice") == ["Switched from claude-removed to claude-fallback"]


def test_cancelled_first_turn_leaves_no_process_and_can_be_resumed(agent, server):
    stall = Stall()
    server.script = script_each_turn(Read(agent.root / "a.py"), stall)
    with ThreadPoolExecutor() as pool:
        turn_future = pool.submit(agent.run_turn, "first try")
        assert stall.reached.wait(60)
        agent.cancel_event.set()
        assert isinstance(turn_future.exception(), TurnCancelled)
    assert kill_orphan_processes(agent.config.process_tag) == 0

    agent.cancel_event, agent.conversation = threading.Event(), Conversation(id=agent.opened_conversation_ids[0])
    server.script = script_each_turn(SUCCESS_REPLY)
    agent.run_turn("second try")
    assert "first try" in server.requests[-1].text


def test_each_turn_reports_the_model_that_the_server_received(agent, server):
    server.script = script_each_turn(SUCCESS_REPLY)
    for prompt in ("one", "two"):
        assert agent.run_turn(prompt).conversation.model == server.requests[-1].body["model"]

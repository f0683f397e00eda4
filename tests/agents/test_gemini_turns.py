"""Successful and failed turns on the real Gemini CLI."""

import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from codex_review.agents.gemini.events import GeminiEventParser
from codex_review.agents.protocol import TurnCancelled
from codex_review.debate.turns import Conversation
from support.environment import list_processes
from support.gemini_api import USER_MODEL, configure_gemini
from support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Error, Failed, Read, Reply, Stall, script_each_turn

SUCCESS_REPLY = Reply({"message": "fine"})


def parse_events(*events, exit_code=0):
    parser = GeminiEventParser()
    for event in events:
        parser.parse_line(json.dumps(event).encode())
    parser.handle_exit(exit_code)
    return parser


def test_second_turn_continues_the_conversation_with_the_same_prefix(gemini, server):
    gemini.update_config(instructions="PROJECT INSTRUCTIONS")
    server.script = script_each_turn(Read(gemini.root / "a.py"), Reply({"message": "支付\u2028"}))
    large_prompt = "A line of the plan, 计划\u2028.\n" * 12_000
    first_response = gemini.run_turn(large_prompt)
    assert json.loads(first_response.text) == {"message": "支付\u2028"}
    assert first_response.has_read_files
    assert gemini.get_activity_texts("tool") == ["read_file a.py"]
    assert server.requests[0].prompt == large_prompt
    assert '"required":["message"]' in server.requests[0].body["contents"][-1]["parts"][-1]["text"]

    server.script = script_each_turn(SUCCESS_REPLY)
    second_response = gemini.run_turn("two")
    assert not second_response.has_read_files
    assert gemini.opened_conversation_ids == [second_response.conversation.id]
    assert second_response.conversation.token_count == 3 * (INPUT_TOKENS + OUTPUT_TOKENS)
    assert second_response.conversation.model == USER_MODEL
    assert "plain code" in server.requests[-1].text
    assert server.requests[-1].text.count("PROJECT INSTRUCTIONS") == 1
    assert server.requests[-1].body["systemInstruction"] == server.requests[0].body["systemInstruction"]


def test_cancelled_turn_leaves_no_process_and_resumes_with_the_selected_model(gemini, server):
    gemini.set_settings(model="custom-model")
    server.script = script_each_turn(SUCCESS_REPLY)
    gemini.run_turn("FIRST PROMPT")
    stall = Stall()
    server.script = script_each_turn(stall)
    with ThreadPoolExecutor() as executor:
        future = executor.submit(gemini.run_turn)
        assert stall.reached.wait(60)
        gemini.cancel_event.set()
        with pytest.raises(TurnCancelled):
            future.result()
    assert list_processes(gemini.environment) == []

    gemini.cancel_event.clear()
    server.script = script_each_turn(SUCCESS_REPLY)
    assert gemini.run_turn().conversation.model == "custom-model"
    assert "FIRST PROMPT" in server.requests[-1].text
    assert {request.path for request in server.requests} == {"/v1beta/models/custom-model:streamGenerateContent"}


def test_health_checks_pass_with_the_automatic_model_without_a_model_call(gemini, server):
    configure_gemini(gemini.environment, model={})
    checks = gemini.run_health_checks()
    assert {name: check.failure for name, check in checks.items()} == dict.fromkeys(["version", "login", "sandbox"])
    assert not server.requests
    assert not list((gemini.environment.home / ".gemini/tmp").glob("codex-review-*"))


def test_missing_key_fails_the_login_check(gemini, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    assert gemini.run_health_checks()["login"].failure.kind == "login"


def test_unparsable_user_settings_fail_the_checks_instead_of_selecting_another_model(gemini):
    gemini.environment.write_file(".gemini/settings.json", '{"model": {"name": "chosen"')
    [failure] = gemini.get_health_check_failures()
    assert "settings.json" in failure.cause


@pytest.mark.parametrize(
    ("action", "expected_kind", "expected_text"),
    [
        (Error(401, "Invalid credentials"), "login", "HTTP 401: Invalid credentials"),
        (Error(429, "Resource has been exhausted (e.g. check quota)."), "rate_limit", "HTTP 429"),
        (Error(500), "server", "HTTP 500"),
        (Error(404, "models/unknown is not found"), "provider", "models/unknown is not found"),
        (Reply(""), "provider", "empty response"),
        (Failed("MAX_TOKENS", '{"message": "The first hal'), "oversize", "the reply is truncated"),
    ],
    ids=["401", "429", "500", "unknown_model", "empty", "truncated"],
)
def test_failed_turn_states_its_cause_and_leaves_nothing(gemini, server, action, expected_kind, expected_text):
    server.script = script_each_turn(action)
    failure = gemini.run_failing_turn()
    assert failure.kind == expected_kind
    assert expected_text in failure.cause
    assert list_processes(gemini.environment) == []
    assert not list(Path(gemini.environment.env["TMPDIR"]).glob("gemini-client-error*"))


def test_usage_limit_has_its_reset_time(gemini, server):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "3600s"}]
    server.script = script_each_turn(Error(429, "You exceeded your current quota.", {"details": details}))
    start_time = time.time()
    failure = gemini.run_failing_turn()
    assert failure.kind == "usage_limit"
    assert start_time + 3600 <= failure.reset_timestamp <= time.time() + 3600


def test_stalled_request_times_out_and_leaves_no_process(gemini, server):
    gemini.update_config(idle_timeout=6)
    server.script = script_each_turn(Stall())
    assert gemini.run_failing_turn().kind == "idle"
    assert list_processes(gemini.environment) == []


@pytest.mark.parametrize("conversation_id", [str(uuid.UUID(int=1, version=4)), "../outside"])
def test_unknown_conversation_is_lost(gemini, conversation_id):
    gemini.conversation = Conversation(id=conversation_id)
    assert gemini.run_failing_turn().kind == "lost"


@pytest.mark.parametrize(
    ("message", "exit_code", "expected_kind"),
    [
        ("API key not valid. Please pass a valid API key.", 144, "login"),
        ("The input token count (2000000) exceeds the maximum number of tokens allowed", 144, "context"),
        ("You have exhausted your daily quota on this model.", 173, "usage_limit"),
        ("exception TypeError: fetch failed sending request", 1, "network"),
    ],
)
def test_api_error_is_classified(message, exit_code, expected_kind):
    event = {"type": "result", "status": "error", "error": {"message": f"[API Error: {message}]"}}
    assert parse_events(event, exit_code=exit_code).error[0] == expected_kind


@pytest.mark.parametrize("text", ["No JSON.", '{"a": 1,, "b": 2}', '```json\n{"a": 1}\n```'])
def test_reply_that_is_not_truncated_is_returned_for_validation(text):
    message = {"type": "message", "role": "assistant", "content": text}
    assert parse_events(message, {"type": "result", "status": "success"}).is_complete


def test_successful_call_of_an_unexpected_tool_aborts_the_turn():
    tool_use = {"type": "tool_use", "tool_id": "1", "tool_name": "write_file"}
    assert parse_events(tool_use, {"type": "tool_result", "tool_id": "1", "status": "success"}).should_abort

"""Turns and failures on the real OpenCode, with a scripted model."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from agents.test_page_delivery import CONTENTS, list_missing_lines, run_calls, write_pages
from codex_review.agents.orphan_processes import kill_orphan_processes
from codex_review.agents.protocol import TurnCancelled, TurnRequest
from codex_review.agents.registry import create_agent
from codex_review.debate.turns import Conversation
from support.model_server import INPUT_TOKENS, OUTPUT_TOKENS, Error, Read, Reply, Stall, Tool, script_each_turn
from support.opencode_api import COST_PER_REQUEST, MODEL, TruncatedReply, configure_opencode

SUCCESS_REPLY = Reply({"message": "支付\u2028"})
NO_DELAY = {"retry-after-ms": "1"}


def test_second_turn_continues_the_conversation_and_accumulates_usage(opencode, server):
    opencode.update_config(instructions="PROJECT INSTRUCTIONS")
    server.script = script_each_turn(Read(opencode.root / "a.py"), SUCCESS_REPLY)
    first_response = opencode.run_turn("one")
    assert json.loads(first_response.text) == SUCCESS_REPLY.content
    assert first_response.has_read_files
    assert opencode.get_activity_texts("tool") == ["read a.py"]

    large_prompt = "A line of the plan, 计划.\n" * 15_000 + "The end."
    server.script = lambda _: Error(500, "try later", headers=NO_DELAY) if len(server.requests) == 3 else SUCCESS_REPLY
    response = opencode.run_turn(large_prompt)
    assert not response.has_read_files
    assert opencode.get_activity_texts("retry") == ["Retrying 1 (try later)"]
    assert opencode.opened_conversation_ids == [response.conversation.id]
    assert {request.conversation for request in server.requests} == {response.conversation.id}
    assert response.conversation.model == MODEL
    assert response.conversation.token_count == 3 * (INPUT_TOKENS + OUTPUT_TOKENS)
    assert response.conversation.cost == pytest.approx(3 * COST_PER_REQUEST)
    previous_messages, last_request = server.requests[1].body["messages"], server.requests[-1]
    assert last_request.prompt == large_prompt
    assert last_request.body["messages"][: len(previous_messages)] == previous_messages
    assert last_request.text.count("PROJECT INSTRUCTIONS") == 1
    assert '"required":["message"]' in last_request.body["messages"][-1]["content"]


def test_concurrent_turns_have_separate_conversations(opencode, server):
    adapter = create_agent(opencode.config)
    assert [check.failure for check in adapter.run_health_checks() if check.failure] == []
    assert not server.requests
    server.script = lambda request: Reply({"message": request.prompt})

    def run_turn(prompt):
        return adapter.run_turn(TurnRequest(prompt, None, threading.Event(), lambda *_: None, lambda _: None))

    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(run_turn, "abc"))
    assert [json.loads(response.text)["message"] for response in responses] == list("abc")
    assert len({response.conversation.id for response in responses}) == 3


def test_full_pages_arrive_in_one_call_and_a_marker_search_is_detected(opencode, server):
    configure_opencode(opencode.environment, tool_output={"max_lines": 10, "max_bytes": 1000})
    files = write_pages(opencode.root.parent, *CONTENTS.values())
    opencode.update_access(input_directories=(files[0].parent,), page_directory=files[0].parent)
    response = run_calls(opencode, *map(Read, files))
    for file, output in zip(files, server.requests[-1].tool_outputs, strict=True):
        assert list_missing_lines(file, output) == [], file.name
    assert not response.truncated_page_markers
    assert not response.has_searched_markers
    assert run_calls(
        opencode, Tool("grep", {"pattern": "read-marker", "path": str(files[0].parent)})
    ).has_searched_markers


def test_cancelled_first_turn_leaves_no_process_and_can_be_resumed(opencode, server):
    server.script = script_each_turn(stall := Stall())
    with ThreadPoolExecutor() as pool:
        turn_future = pool.submit(opencode.run_turn, "first try")
        assert stall.reached.wait(60)
        opencode.cancel_event.set()
        assert isinstance(turn_future.exception(), TurnCancelled)
    assert kill_orphan_processes(opencode.config.process_tag) == 0

    opencode.cancel_event, opencode.conversation = (
        threading.Event(),
        Conversation(id=opencode.opened_conversation_ids[0]),
    )
    server.script = script_each_turn(SUCCESS_REPLY)
    opencode.run_turn("second try")
    assert "first try" in server.requests[-1].text


@pytest.mark.parametrize(
    ("action", "expected_kind", "expected_text"),
    [
        (Error(401, "wrong key"), "login", "status 401: wrong key"),
        (Error(429, "Try again in 20m", headers=NO_DELAY), "rate_limit", "status 429: Try again in 20m"),
        (Error(500, "broken", headers=NO_DELAY), "server", "status 500: broken"),
        (TruncatedReply('{"message": "a'), "oversize", "truncated"),
        (Reply(""), "provider", "empty reply"),
    ],
    ids=["401", "429", "500", "truncated", "empty"],
)
def test_failed_turn_reports_its_cause_and_leaves_no_process(opencode, server, action, expected_kind, expected_text):
    server.script = script_each_turn(action)
    failure = opencode.run_failing_turn()
    assert failure.kind == expected_kind
    assert expected_text in failure.cause
    assert (failure.reset_timestamp is not None) == (expected_kind == "rate_limit")
    assert kill_orphan_processes(opencode.config.process_tag) == 0


def test_long_retry_after_fails_the_turn_instead_of_waiting(opencode, server, monkeypatch):
    monkeypatch.setattr("codex_review.agents.opencode.events.MAX_RETRY_DELAY_SECONDS", 0.5)
    server.script = script_each_turn(Error(429, "Slow down. Try again in 1h", headers={"Retry-After": "3600"}))
    failure = opencode.run_failing_turn()
    assert failure.kind == "rate_limit"
    assert failure.reset_timestamp
    assert kill_orphan_processes(opencode.config.process_tag) == 0


def test_stalled_request_reaches_the_idle_timeout(opencode, server):
    opencode.update_config(idle_timeout=8)
    server.script = script_each_turn(Stall())
    assert opencode.run_failing_turn().kind == "idle"
    assert kill_orphan_processes(opencode.config.process_tag) == 0


def test_unknown_session_is_a_lost_conversation(opencode):
    opencode.conversation = Conversation(id="ses_d0fb71332ffeNrokfx09h57ffb")
    assert opencode.run_failing_turn().kind == "lost"


def test_unknown_model_is_named_by_a_failed_turn(opencode, server):
    opencode.set_settings(model="scripted/absent")
    assert "scripted/absent" in opencode.run_failing_turn().cause
    assert not server.requests

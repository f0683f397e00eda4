"""The event parsers raise for no input, and report completion only for a complete turn."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_review.agents.claude.events import ClaudeEventParser
from codex_review.agents.codex.events import CodexEventParser

INIT_EVENT = {
    "type": "system",
    "subtype": "init",
    "session_id": "s",
    "tools": ["Read", "StructuredOutput"],
    "mcp_servers": [],
    "permissionMode": "dontAsk",
}
RESULT_EVENT = {
    "type": "result",
    "subtype": "success",
    "is_error": False,
    "result": "text",
    "structured_output": {"message": "fine"},
    "usage": {"input_tokens": 3, "output_tokens": 4},
    "total_cost_usd": 0.5,
}


def build_item_event(stage, kind, **fields):
    return {"type": f"item.{stage}", "item": {"type": kind, **fields}}


def build_message_event(role, **block):
    return {"type": role, "message": {"content": [block]}}


EVENTS = {
    CodexEventParser: [
        {"type": "thread.started", "thread_id": "t"},
        build_item_event("started", "command_execution", command="/bin/sh -c 'cat a.py'"),
        build_item_event("completed", "command_execution", exit_code=1, aggregated_output="bwrap: no"),
        build_item_event("completed", "reasoning", text="**Looking**"),
        build_item_event("completed", "web_search", query="q"),
        build_item_event("completed", "error", message="m"),
        build_item_event("completed", "agent_message", text='{"message": "fine"}'),
        {"type": "error", "message": "Reconnecting... 1/5"},
        {"type": "turn.failed", "error": {"message": "status 500"}},
        {"type": "turn.completed", "usage": {"input_tokens": 3, "output_tokens": 4}},
    ],
    ClaudeEventParser: [
        INIT_EVENT,
        {"type": "system", "subtype": "api_retry", "error_status": 429, "attempt": 2, "max_retries": 10},
        {"type": "system", "subtype": "model_fallback", "original_model": "a", "fallback_model": "b"},
        {"type": "stream_event", "event": {"type": "content_block_delta"}},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 4e9}},
        build_message_event("assistant", type="tool_use", id="1", name="Read", input={"file_path": "a.py"}),
        build_message_event("user", type="tool_result", tool_use_id="1", is_error=False),
        build_message_event("assistant", type="thinking", thinking="hm"),
        build_message_event("assistant", type="tool_use", name="StructuredOutput", input={"message": "fine"}),
        {"type": "result", "subtype": "error_during_execution", "is_error": True, "errors": ["e"]},
        RESULT_EVENT,
    ],
}
EDGE_CASE_VALUES = [
    None,
    True,
    -1,
    10**400,
    9.9e10,
    float("nan"),
    float("inf"),
    "",
    "'",
    "\ud800",
    "[" * 5000,
    [],
    [[]],
    {},
    [{}],
]
JSON_VALUES = st.recursive(
    st.sampled_from(EDGE_CASE_VALUES) | st.integers() | st.floats() | st.text(max_size=20),
    lambda child: st.lists(child, max_size=3) | st.dictionaries(st.text(max_size=5), child, max_size=3),
    max_leaves=5,
)


def generate_mutations(value, replacement):
    """Yield copies of `value` with one element replaced by `replacement`, or with one key removed."""
    yield replacement
    if isinstance(value, dict):
        for key, child in value.items():
            yield {name: item for name, item in value.items() if name != key}
            yield from (value | {key: mutation} for mutation in generate_mutations(child, replacement))
    elif isinstance(value, list) and value:
        yield from ([mutation, *value[1:]] for mutation in generate_mutations(value[0], replacement))


def parse_lines(parser, *lines):
    """Pass `lines` (bytes or JSON values) to `parser`, assert the types of its results, and return it."""
    for line in lines:
        for kind, text in parser.parse_line(line if isinstance(line, bytes) else json.dumps(line).encode()):
            assert kind in ("tool", "thought", "retry", "notice", "alive")
            assert isinstance(text, str)
    assert isinstance(parser.reply, str)
    assert isinstance(parser.conversation_id, str)
    assert isinstance(parser.token_count, int)
    assert parser.token_count >= 0
    assert parser.cost is None or 0 < parser.cost < float("inf")
    assert parser.error is None or isinstance(parser.error[1], str)
    return parser


@pytest.mark.parametrize("parser_class", EVENTS)
def test_edge_case_value_in_any_field_does_not_raise(parser_class):
    for edge_case_value in EDGE_CASE_VALUES:
        for event in EVENTS[parser_class]:
            for mutation in generate_mutations(event, edge_case_value):
                parse_lines(parser_class(), mutation)


@pytest.mark.parametrize("parser_class", EVENTS)
@settings(max_examples=200)
@given(data=st.data())
def test_mutated_events_in_any_order_do_not_raise(parser_class, data):
    parser = parser_class()
    for event in data.draw(st.lists(st.sampled_from(EVENTS[parser_class]), max_size=8)):
        parse_lines(
            parser, data.draw(st.just(event) | st.sampled_from(list(generate_mutations(event, data.draw(JSON_VALUES)))))
        )


@pytest.mark.parametrize("parser_class", EVENTS)
@given(lines=st.lists(st.binary() | JSON_VALUES, max_size=5))
def test_arbitrary_lines_do_not_complete_a_turn(parser_class, lines):
    parser = parse_lines(parser_class(), *lines)
    assert not parser.is_complete
    assert parser.reply == ""
    assert not parser.has_read_files


@pytest.mark.parametrize("parser_class", EVENTS)
def test_truncated_or_deeply_nested_line_is_ignored(parser_class):
    last_line = json.dumps(EVENTS[parser_class][-1]).encode()
    lines = [*(last_line[:length] for length in range(len(last_line))), b"[" * 10**5, b'{"a":' * 10**5, b"9" * 10**5]
    assert not parse_lines(parser_class(), *lines).is_complete
    assert parse_lines(parser_class(), last_line).is_complete


@pytest.mark.parametrize(
    "init_event",
    [
        INIT_EVENT | {"tools": ["Read", "Bash"]},
        INIT_EVENT | {"mcp_servers": [{"name": "x"}]},
        INIT_EVENT | {"permissionMode": "bypassPermissions"},
        INIT_EVENT | {"additional_directories": ["/home"]},
        {},
    ],
    ids=["tools", "servers", "mode", "directories", "none"],
)
def test_unrestricted_or_missing_claude_init_event_is_a_sandbox_error(init_event):
    assert parse_lines(ClaudeEventParser(), init_event, RESULT_EVENT).error[0] == "sandbox"
    assert parse_lines(ClaudeEventParser(), INIT_EVENT, RESULT_EVENT).error is None


def test_claude_result_with_is_error_fails_despite_success_subtype():
    parser = parse_lines(ClaudeEventParser(), INIT_EVENT, RESULT_EVENT | {"is_error": True, "result": "API Error: 500"})
    assert not parser.is_complete
    assert parser.error[0] == "server"


def test_codex_is_aborted_when_its_permission_profile_is_replaced():
    message = "Configured value for `permission_profile` is disallowed by requirements; falling back"
    assert parse_lines(CodexEventParser(), build_item_event("completed", "error", message=message)).should_abort


@pytest.mark.parametrize(("server", "should_abort"), [("codex", False), ("docs", True)])
def test_codex_is_aborted_only_when_an_mcp_server_lists_resources(server, should_abort):
    event = build_item_event("completed", "mcp_tool_call", server=server, tool="list_mcp_resources", status="completed")
    assert parse_lines(CodexEventParser(), event).should_abort == should_abort


def test_last_codex_message_is_the_reply():
    messages = (build_item_event("completed", "agent_message", text=text) for text in ("progress", "the reply"))
    assert parse_lines(CodexEventParser(), *messages).reply == "the reply"


@pytest.mark.parametrize(
    ("allow_web_search", "kind", "should_abort"),
    [(False, "web_search", True), (True, "web_search", False), (True, "mcp_tool_call", True)],
)
def test_codex_is_aborted_when_it_uses_a_disabled_tool(allow_web_search, kind, should_abort):
    assert (
        parse_lines(CodexEventParser(allow_web_search), build_item_event("started", kind)).should_abort == should_abort
    )

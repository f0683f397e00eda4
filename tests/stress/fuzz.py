"""Coverage-guided fuzzing of all that parses outside input. Needs the `fuzz` extra.

PYTHONPATH=tests python -m stress.fuzz reply|codex|claude|gemini|opencode|journal|markdown [SECONDS]
"""

import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["codex_review", "markdown_it"]):
    from codex_review.agents.claude.events import ClaudeEventParser
    from codex_review.agents.codex.events import CodexEventParser
    from codex_review.agents.gemini.events import GeminiEventParser
    from codex_review.agents.opencode.events import OpenCodeEventParser
    from codex_review.debate.events import Replied
    from codex_review.debate.reducer import apply_event
    from codex_review.debate.reply_parser import ReplyValidationError, parse_reply
    from codex_review.debate.scheduler import get_next_step
    from codex_review.debate.turns import Conversation
    from codex_review.debate.validation import validate_reply
    from codex_review.errors import InvalidInputError
    from codex_review.report.json_report import render_json_report
    from codex_review.report.markdown import render_markdown_report
    from codex_review.report.sarif import render_sarif_report
    from codex_review.storage.journal import encode_journal, read_journal
    from codex_review.storage.records import encode_record
    from codex_review.storage.review_summary import summarize_review
    from codex_review.text import replace_control_characters
    from support.markdown_checks import FRAGMENTS, check_renderers

from support.random_debate import run_random_debate

DEBATES = [
    run_random_debate(Random(seed), 0.2, mode=("code", "plan")[seed % 2], max_rounds=2, contract_rounds=2)
    for seed in range(8)
]
TURNS = [(state, side) for item in DEBATES for state in item.state_history for side in state.active_sides][::5]
EDGE_VALUES = [
    None,
    True,
    -1,
    0,
    1e400,
    10**30,
    "",
    "\ud800",
    "\x1b[2J",
    "C1",
    "L1",
    "PLAN",
    "S1",
    "C0",
    "C²",
    [],
    {},
    [[]],
]
EVENTS = {
    "codex": [
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.started", "item": {"type": "command_execution", "command": "bash -c 'ls'"}},
        {
            "type": "item.completed",
            "item": {"type": "command_execution", "exit_code": 1, "aggregated_output": "bwrap: x"},
        },
        {"type": "item.completed", "item": {"type": "agent_message", "text": '{"message": "m"}'}},
        {"type": "item.completed", "item": {"type": "reasoning", "text": "t"}},
        {"type": "item.completed", "item": {"type": "web_search", "query": "q"}},
        {"type": "error", "message": "Reconnecting... 1/5"},
        {"type": "turn.completed", "usage": {"input_tokens": 1, "output_tokens": 2}},
        {"type": "turn.failed", "error": {"message": "status 500"}},
    ],
    "claude": [
        {"type": "system", "subtype": "init", "session_id": "s", "tools": ["Read"], "permissionMode": "dontAsk"},
        {"type": "system", "subtype": "api_retry", "error_status": 429, "attempt": 2, "max_retries": 9},
        {"type": "system", "subtype": "model_fallback", "original_model": "a", "fallback_model": "b"},
        {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1900000000}},
        {"type": "stream_event", "event": {"type": "content_block_delta"}},
        {"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Read", "input": {}}]}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1"}, {"type": "text"}]}},
        {"type": "result", "is_error": False, "structured_output": {}, "usage": {}, "total_cost_usd": 1, "errors": []},
    ],
    "gemini": [
        {"type": "init", "session_id": "s", "model": "m"},
        {"type": "tool_use", "tool_name": "read_file", "tool_id": "1", "parameters": {"file_path": "a"}},
        {"type": "tool_result", "tool_id": "1", "status": "success"},
        {"type": "error", "message": "Loop detected"},
        {"type": "message", "role": "assistant", "content": '{"message": "m"}', "delta": True},
        {"type": "result", "status": "success", "stats": {"input_tokens": 1, "models": {"m": {"total_tokens": 2}}}},
        {"type": "result", "status": "error", "error": {"message": "[API Error: 429]"}},
    ],
    "opencode": [
        {"type": "step_start", "sessionID": "ses_1", "part": {}},
        {
            "type": "tool_use",
            "part": {"tool": "read", "state": {"status": "completed", "input": {"filePath": "a"}, "output": "o"}},
        },
        {"type": "reasoning", "part": {"text": "t"}},
        {"type": "text", "part": {"messageID": "msg_1", "text": '{"message": "m"}'}},
        {"type": "step_finish", "part": {"reason": "stop", "tokens": {"input": 1, "cache": {"read": 1}}, "cost": 1}},
        {"type": "error", "error": {"name": "APIError", "data": {"message": "m", "statusCode": 401}}},
    ],
}


def render_reports(state):
    get_next_step(state)
    summarize_review(state)
    for report in (render_markdown_report, render_json_report, render_sarif_report):
        assert b"\x1b" not in report(state).encode()


def fuzz_reply(data):
    with suppress(ReplyValidationError):
        reply = parse_reply(data.decode(errors="replace"))
        for state, side in TURNS:
            event = Replied(side=side, reply=reply, conversation=Conversation(id=side))
            if not validate_reply(state.agent_states[side].turn.prompt_state, event, has_read_files=True):
                next_state = apply_event(state, event)
                encode_record(next_state, state)
                render_reports(next_state)


def fuzz_events(stream, data):
    for line in data.split(b"\n"):
        assert all(isinstance(text, str) for _, text in stream.parse_line(line))
    assert isinstance(stream.reply, str)
    assert stream.token_count >= 0


def fuzz_journal(data, file):
    file.write_bytes(data)
    with suppress(InvalidInputError):
        state_history = read_journal(file)
        render_reports(state_history[-1])
        encode_journal(state_history)


def fuzz_markdown(data):
    check_renderers(replace_control_characters(data.decode(errors="replace")))


def mutate_input(data, max_size, seed):
    """Mutate bytes in half of the calls. Otherwise move a line or replace one value, so that the input stays JSON."""
    rng, lines = Random(seed), data.split(b"\n")
    index = rng.randrange(len(lines))
    if rng.random() < 0.5:
        return atheris.Mutate(data, max_size)
    if rng.random() < 0.3:
        lines[index : index + rng.randrange(2)] = rng.choices(lines, k=rng.randrange(2))
    else:
        with suppress(ValueError, RecursionError):
            root = [json.loads(lines[index])]
            slots = list(list_slots(root))
            (parent, key), (other, name) = rng.choices(slots, k=2)
            parent[key] = rng.choice([rng.choice(EDGE_VALUES), json.loads(json.dumps(other[name]))])
            lines[index] = json.dumps(root[0]).encode()
    return b"\n".join(lines)[:max_size]


def list_slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from list_slots(value[key])


def main(target, duration_seconds="600"):
    with tempfile.TemporaryDirectory() as name:
        corpus = Path(name, "corpus")
        corpus.mkdir()
        journals = [encode_journal(debate.state_history) for debate in DEBATES]
        journals += [file.read_bytes() for file in Path(__file__).parents[1].glob("storage/format-1/*.jsonl")]
        replies = (
            item.event.reply for debate in DEBATES for item in debate.state_history if item.event.type == "replied"
        )
        events = ["\n".join(map(json.dumps, EVENTS.get(target, ()))).encode()]
        test, seeds = {
            "reply": (fuzz_reply, [reply.model_dump_json().encode() for reply in replies]),
            "codex": (lambda data: fuzz_events(CodexEventParser(), data), events),
            "claude": (lambda data: fuzz_events(ClaudeEventParser(), data), events),
            "gemini": (lambda data: fuzz_events(GeminiEventParser(), data), events),
            "opencode": (lambda data: fuzz_events(OpenCodeEventParser("t/m"), data), events),
            "journal": (lambda data: fuzz_journal(data, Path(name, "journal")), journals),
            "markdown": (fuzz_markdown, ["".join(Random(seed).sample(FRAGMENTS, 12)).encode() for seed in range(50)]),
        }[target]
        for number, seed in enumerate(seeds):
            (corpus / str(number)).write_bytes(seed)
        flags = [
            f"-max_total_time={duration_seconds}",
            "-seed=1",
            "-max_len=40000",
            "-timeout=30",
            "-print_final_stats=1",
        ]
        atheris.Setup([sys.argv[0], str(corpus), *flags], test, custom_mutator=mutate_input)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])

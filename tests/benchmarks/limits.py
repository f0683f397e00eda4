"""Input past each limit, under a cap of 1 GB of data and a minute. Each must be refused by name."""

import json
import time

from benchmarks.timing import format_duration
from support.debates import create_finding, create_reply
from support.environment import CODEX
from support.review_harness import create_changed_repo

MEMORY_LIMITED_COMMAND = ("sh", "-c", 'ulimit -S -d 1000000 && exec codex-review --local codex "$@"', "sh")


def run_benchmark(environment, server):
    repo = create_changed_repo(environment.home / "shop")

    def measure_rejection(name, expected_message, command=MEMORY_LIMITED_COMMAND):
        start_time = time.perf_counter()
        result = environment.run_command(*command, cwd=repo.path, timeout=60)
        assert expected_message in result.stderr, result.stderr
        return name, f"exit {result.returncode} after {format_duration(time.perf_counter() - start_time)}"

    def script_codex_reply(content):
        """Replace the turn with a script, because the real Codex takes minutes to receive this much."""
        events = [
            {"type": "thread.started", "thread_id": "t"},
            {"type": "item.completed", "item": {"type": "agent_message", "text": json.dumps(content)}},
            {"type": "turn.completed"},
        ]
        events_file = environment.write_file("events", "".join(json.dumps(event) + "\n" for event in events))
        script = environment.write_file(
            "codex", f'#!/bin/sh\n[ "$1" = exec ] && exec cat "{events_file}"\nexec "{CODEX}" "$@"\n'
        )
        script.chmod(0o755)
        environment.install_program("codex", script)

    endless = ("sh", "-c", "ulimit -S -d 1000000 && yes | codex-review plan -")
    yield measure_rejection("a plan that never ends", "900,000 characters", endless)
    script_codex_reply(create_reply(findings=[create_finding(f"C{number + 1}") for number in range(2001)]))
    yield measure_rejection("a reply with 2,001 findings", "limit of 2,000")
    script_codex_reply(create_reply("word " * 1_800_000))
    yield measure_rejection("a reply of 9 MB", "than 8 MB")
    script_codex_reply(create_reply("word " * 14_000_000))
    yield measure_rejection("an event line of 70 MB", "64 MB")
    repo.write({f"many/{number // 100}/{number}.py": "x\n" for number in range(20_000)})
    yield measure_rejection("a scope of 20,001 files", "the limit is 20,000")

"""Kills sharded reviews on the real binaries at random moments, resumes each, and checks that nothing is lost or left.

PYTHONPATH=tests python -m stress.kills [RUNS]
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from codex_review.debate.types import SIDES
from codex_review.storage.journal import read_journal
from support.environment import IsolatedEnvironment, list_processes
from support.model_server import ModelServer
from support.review_harness import create_changed_repo, list_required_pages, write_page_files
from support.reviewers import create_agreeing_reviewers, get_prompt_round, get_prompt_side

COMMAND = ("codex-review", "--full", "--jobs", "2", "--format", "json")
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGKILL, signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
PAGE_COUNT = 9
"""Makes three shards a side, so that with `--jobs 2` a kill can find shards finished, running and pending."""


def get_verdict(result):
    assert result.returncode == 1, result.stderr
    report = json.loads(result.stdout)
    return [report[key] for key in ("outcome", "rounds", "findings", "contracts", "log", "coverage")]


def get_finished_turns(states):
    """Return a key for each reply that the journal held when the process was killed."""
    replies = [(state.event, state.round) for state in states if state.event.type == "replied"]
    return {
        (event.side, "debate", round_number) if event.shard is None else (event.side, "blind", event.shard)
        for event, round_number in replies
    }


def get_requested_turns(requests, reading_plan):
    """Return the keys, as in `get_finished_turns`, of the turns that `requests` belong to."""
    turns = set()
    for request in requests:
        side, pages = get_prompt_side(request.prompt), list_required_pages(request.prompt)
        shard = reading_plan.pages[pages[0] - 1].shard if pages else None
        turns.add((side, "blind", shard) if pages else (side, "debate", get_prompt_round(request.prompt)))
    return turns


def kill_and_resume(environment, server, repo, delay, number):
    null_streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen(COMMAND, cwd=repo.path, env=environment.env, **null_streams) as process:
        time.sleep(delay)
        process.send_signal(number)
    summaries = json.loads(environment.run_command("codex-review", "list", "--format", "json", cwd=repo.path).stdout)
    if not summaries:
        assert not server.requests
        return "before the review was stored", environment.run_command(*COMMAND, cwd=repo.path)
    assert summaries[0]["status"] in ("interrupted", "stopped", "consensus"), summaries
    states = read_journal(next(environment.home.glob(".local/state/codex-review/reviews/*/journal.jsonl")))
    finished_turns = get_finished_turns(states)
    resume_time = time.monotonic()
    result = environment.run_command("codex-review", "resume", "--format", "json", cwd=repo.path)
    requests = [request for request in server.requests if request.arrival_time > resume_time]
    repeated_turns = finished_turns & get_requested_turns(requests, states[0].start.reading_plan)
    assert not repeated_turns, f"finished turns were repeated: {repeated_turns}"
    running_count = sum(len(states[-1].get_turns(side)) for side in SIDES)
    return (
        f"in {states[-1].phase.name}, with {len(finished_turns):2} turns finished and {running_count} running",
        result,
    )


def main(runs="100"):
    rng, stage_counts, reviewers = Random(1), Counter(), create_agreeing_reviewers()
    expected, duration = None, 0
    for run in range(int(runs) + 1):
        with tempfile.TemporaryDirectory() as directory, ModelServer() as server:
            server.script = lambda request: (time.sleep(0.3), reviewers(request))[1]
            environment = IsolatedEnvironment(Path(directory), server.url)
            repo = create_changed_repo(environment.home / "shop")
            write_page_files(repo, PAGE_COUNT)
            if not run:
                start_time = time.monotonic()
                expected, duration = (
                    get_verdict(environment.run_command(*COMMAND, cwd=repo.path)),
                    time.monotonic() - start_time,
                )
                continue
            stage, result = kill_and_resume(environment, server, repo, rng.uniform(0, duration), rng.choice(SIGNALS))
            assert get_verdict(result) == expected, (run, stage)
            assert not list_processes(environment), (run, stage, list_processes(environment))
            stage_counts[stage] += 1
    print(f"{runs} runs killed. Each gave the same verdict, repeated no finished turn and left no process.")
    for stage, count in sorted(stage_counts.items()):
        print(f"  {count:3} {stage}")


if __name__ == "__main__":
    main(*sys.argv[1:])

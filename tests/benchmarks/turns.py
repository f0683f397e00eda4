"""Time to the verdict and the report, our own time between turns, and what is sent. Real CLIs, scripted models."""

import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

from benchmarks import samples
from benchmarks.timing import format_comparison, format_duration, time_action
from support.debates import create_draft, create_judgement, create_position, create_reply
from support.environment import CLAUDE, CODEX
from support.model_server import Read, Reply, remove_cache_markers
from support.review_harness import create_changed_repo
from support.reviewers import Reviewers

RELEASED_COMMIT = "be89265"
BLIND_SECONDS = 10
FIELD_SECONDS = {
    "messages": {"positions": 2.4, "contracts": 2.8},
    "responses": {"positions": 3.2, "contract_positions": 2.6},
}
"""By API, so Claude Code first. The delays are a tenth of the generation times in public traces."""


def run_benchmark(environment, server):
    repo = create_changed_repo(environment.home / "shop")
    repo.write({"app.py": samples.create_source(6)})
    yield from measure_time_to_verdict(environment, server, repo)
    yield from measure_shards(environment, server)
    yield from measure_long_debate(environment, server, repo)


def add_delays(script):
    """Delay each reply of `script` by the time that a model takes to write its fields. Tool calls are not delayed."""

    def reply_after_delay(request):
        action = script(request)
        if isinstance(action, Reply):
            delays = [seconds for name, seconds in FIELD_SECONDS[request.api].items() if action.content[name]]
            time.sleep(sum(delays) or BLIND_SECONDS)
        return action

    return reply_after_delay


def measure_time_to_verdict(environment, server, repo):
    reviewers = samples.create_reviewers(6)
    released_command = install_released_version(environment.home / "released")
    server.script = add_delays(create_released_script(reviewers))
    baseline = time_action(lambda: environment.run_command(*released_command, cwd=repo.path, check=True))

    server.script, start_time = add_delays(reviewers), time.perf_counter()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(["codex-review", "--full"], cwd=repo.path, env=environment.env, **streams) as process:
        settled_times = [time.perf_counter() for line in process.stderr if line.startswith(b"Findings settled: ")]
    duration = time.perf_counter() - start_time
    assert process.returncode == 1
    baseline_name = f"the report of {RELEASED_COMMIT}"
    yield format_comparison("time to the verdict on findings", settled_times[0] - start_time, baseline_name, baseline)
    yield format_comparison("time to the report", duration, baseline_name, baseline)


def install_released_version(directory):
    directory.mkdir()
    archive = subprocess.check_output(["git", "archive", RELEASED_COMMIT], cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x"], input=archive, cwd=directory, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "src"], cwd=directory, check=True)
    code = f"import sys; sys.path.insert(0, {str(directory / 'src')!r}); from codex_review.cli.main import run; run()"
    return sys.executable, "-c", code, "--fail-on", "never"


def create_released_script(reviewers):
    """Send the same findings in the released turn order, where a side answers and drafts or judges in one turn."""
    findings = {"messages": reviewers.local, "responses": reviewers.codex}
    serious_ids = [finding["id"] for finding in reviewers.local + reviewers.codex if finding["severity"] != "minor"]
    contract_fields = {
        "messages": {"contracts": [remove_unreleased_fields(create_draft(finding_id)) for finding_id in serious_ids]},
        "responses": {"contract_positions": [create_judgement(finding_id) for finding_id in serious_ids]},
    }
    reply_counts = Counter()

    def choose_action(request):
        if not (reply_counts[request.api] or request.tool_outputs):
            return Read(re.search("Material folder: (.*)", request.prompt)[1] + "/change.diff")
        reply_counts[request.api] += 1
        if reply_counts[request.api] == 1:
            reply = create_reply(findings=findings[request.api])
        else:
            other_findings = reviewers.codex if request.api == "messages" else reviewers.local
            positions = [create_position(finding["id"], severity=finding["severity"]) for finding in other_findings]
            reply = create_reply(positions=positions, **contract_fields[request.api])
        return Reply(remove_unreleased_fields(reply))

    return choose_action


def remove_unreleased_fields(record):
    return {name: value for name, value in record.items() if name not in ("read_markers", "reproductions", "edits")}


def measure_shards(environment, server):
    repo = create_changed_repo(environment.home / "large")
    repo.write({f"part{index:02}/module.py": samples.create_source(300) for index in range(15)})
    dry_run = environment.run_command("codex-review", "--full", "--dry-run", cwd=repo.path, check=True).stdout
    assert "4 shards" in dry_run, dry_run[:2000]

    def time_review(job_count):
        command = ("codex-review", "--full", "--jobs", job_count, "--fail-on", "never")
        return time_action(lambda: environment.run_command(*command, cwd=repo.path, check=True, timeout=300))

    for name, reviewers in (("no findings", Reviewers()), ("findings and contracts", samples.create_reviewers(2))):
        server.script = add_delays(reviewers)
        yield format_comparison(f"four shards, {name}", time_review(4), "`--jobs 1`", time_review(1))


def measure_turn_gaps(environment, server, repo):
    clock = environment.write_file("clock", "")
    for name, program in (("codex", CODEX), ("claude", CLAUDE)):
        is_turn = "[[ ( $1 = exec || $* = *stream-json* ) && $* != *--no-session-persistence* ]]"
        start, end = (f'{is_turn} && echo $EPOCHREALTIME {increment} >>"{clock}"' for increment in (1, -1))
        shim = environment.write_file(
            f"{name}-shim", f'#!/bin/bash\n{start}\n"{program}" "$@"\ncode=$?\n{end}\nexit $code\n'
        )
        shim.chmod(0o755)
        environment.install_program(name, shim)
    server.script = samples.create_reviewers(6, disputed=1)
    server.requests.clear()
    assert environment.run_command("codex-review", "--full", cwd=repo.path).returncode == 3
    gaps, running_count = [], 0
    events = sorted(tuple(map(float, line.split())) for line in clock.read_text().splitlines())
    for (timestamp, increment), (next_timestamp, _) in pairwise(events):
        running_count += increment
        if not running_count:
            gaps.append(next_timestamp - timestamp)
    yield f"own time between turns, median of {len(gaps)}", format_duration(statistics.median(gaps))
    yield "own time between turns, longest", format_duration(max(gaps))


def measure_long_debate(environment, server, repo):
    yield from measure_turn_gaps(environment, server, repo)
    for api, name, history in (("responses", "Codex", "input"), ("messages", "Local", "messages")):
        requests = [request for request in server.requests if request.api == api]
        yield (
            f"prompt bytes to {name}, turn by turn",
            ", ".join(f"{len(request.prompt.encode()):,}" for request in requests if not request.tool_outputs),
        )
        pairs = list(pairwise(remove_cache_markers(request.body) for request in requests))
        append_only_count = sum(
            later[history][: len(earlier[history])] == earlier[history]
            and all(later.get(key) == earlier.get(key) for key in ("model", "tools", "system", "instructions", "text"))
            for earlier, later in pairs
        )
        yield f"requests of {name} that only add to the one before", f"{append_only_count} of {len(pairs)}"

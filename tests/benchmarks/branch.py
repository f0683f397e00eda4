"""Reuse and incremental reviews over the life of a 30-file branch. Real CLIs, scripted models with no findings."""

import statistics
import sysconfig
from collections import Counter
from dataclasses import replace
from pathlib import Path

from benchmarks.timing import format_duration, time_action
from codex_review.storage import review_store
from support.repos import make_repo
from support.reviewers import Reviewers, count_turns, parse_required_line

FILE_COUNT = 30
ADDED_LINE_COUNT = 100
STORED_REVIEW_COUNT = 1000
STEP_COUNT = 5


def create_branch(path):
    """Each file of the branch gains ADDED_LINE_COUNT lines of a module of the standard library."""
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("[a-z]*.py"))
    sources = [(module.name, module.read_text().splitlines(keepends=True)) for module in modules]
    sources = [(name, lines) for name, lines in sources if len(lines) > 300][:FILE_COUNT]
    repo = make_repo(path, {name: "".join(lines[:200]) for name, lines in sources})
    repo.git("switch", "--create", "feature")
    repo.commit({name: "".join(lines[: 200 + ADDED_LINE_COUNT]) for name, lines in sources})
    return repo, [name for name, _ in sources]


def run_review(environment, repo, *options):
    process = environment.run_command("codex-review", "--base", "main", "--quiet", *options, cwd=repo.path)
    assert process.returncode == 0, process.stdout + process.stderr


def measure_review(environment, server, repo, *options):
    """Return the number of turns and of model requests, and the bytes of each side's required pages."""
    reviewers, totals, first_index = Reviewers(), Counter(), len(server.requests)

    def count_page_bytes(request):
        if not request.tool_outputs:
            required = parse_required_line(request.prompt)
            totals[required["side"]] += sum(Path(path).stat().st_size for path in required["read"])
        return reviewers(request)

    server.script = count_page_bytes
    run_review(environment, repo, *options)
    requests = server.requests[first_index:]
    return Counter({**totals, "turns": count_turns(requests), "requests": len(requests)})


def measure_branch_life(environment, server, repo, names, *options):
    """Yield the totals of the first review, two one-file pushes, a rebase and an unchanged rerun."""
    yield measure_review(environment, server, repo, *options)
    for name in names[10:12]:
        repo.commit({name: (repo.path / name).read_text() + "RETRY_COUNT = 3\n"})
        yield measure_review(environment, server, repo, *options)
    repo.git("switch", "main")
    repo.commit({"upstream.py": "TIMEOUT_SECONDS = 5\n"})
    repo.git("rebase", "main", "feature")
    yield measure_review(environment, server, repo, *options)
    yield measure_review(environment, server, repo, *options)


def format_counts(name, count, baseline_name, baseline):
    return name, f"{count:,}", f"{baseline_name}: {baseline:,}", f"{count / baseline:.2f}"


def measure_rerun(environment, server, repo):
    request_count = len(server.requests)
    duration = statistics.median(time_action(lambda: run_review(environment, repo)) for _ in range(5))
    assert len(server.requests) == request_count
    return format_duration(duration)


def run_benchmark(environment, server):
    repo, names = create_branch(environment.home / "incremental")
    steps = list(measure_branch_life(environment, server, repo, names))
    yield "identical rerun", measure_rerun(environment, server, repo)
    for side in ("local", "codex"):
        yield format_counts(f"required bytes after a one-file push, {side}", steps[1][side], "first", steps[0][side])
    full_steps = measure_branch_life(environment, server, *create_branch(environment.home / "full"), "--full")
    totals, full_totals = sum(steps, Counter()), sum(full_steps, Counter())
    titles = {"turns": "agent turns", "requests": "model requests", "local": "required bytes per agent"}
    for key, title in titles.items():
        yield format_counts(f"{title} in {STEP_COUNT} runs", totals[key], "--full", full_totals[key])

    summary = review_store.list_summaries(repo.path)[-1]
    for _ in range(STORED_REVIEW_COUNT):
        directory = review_store.create_review_directory(review_store.get_reviews_directory())
        review_store.write_summary(directory, replace(summary, id=directory.name, branch="other"))
    yield f"identical rerun, {STORED_REVIEW_COUNT:,} stored reviews", measure_rerun(environment, server, repo)

"""Each command on a usual review, on one ten times that, and on one at the limit. Scripted agents, in this process."""

import shutil
import statistics
import sys
import time
from dataclasses import replace
from functools import partial

from benchmarks import samples
from benchmarks.timing import (
    Terminal,
    format_comparison,
    format_duration,
    measure_medians,
    time_first_paint,
)
from codex_review.storage import review_store
from codex_review.storage.dismissals import Dismissal, DismissalStore
from codex_review.tui.playback import PlaybackCursor
from support.debates import create_edit
from support.github_server import GitHubServer
from support.repos import make_repo
from support.review_harness import ReviewHarness

RUN_COUNTS = {10: 3, 100: 3, 2000: 1}
"""Maps the number of findings to the number of runs of each command."""
SIZES = tuple(RUN_COUNTS)
MAX_EDITED_FINDING_COUNT = 300
"""`patch` compares the whole file once for each contract with edits, and all edits are in one file."""
REVIEW_COMMANDS = (
    *(f"report --format {name}" for name in ("markdown", "summary", "json", "sarif", "journal")),
    "report --quiet",
    "patch",
)


def run_benchmark(environment, server):
    results = {}
    for size in SIZES:
        for title, duration in measure_review(environment, size):
            results.setdefault(title, []).append(duration)
    for title, times in results.items():
        yield f"{title}: {' / '.join(f'{size:,}' for size in SIZES)} findings", " / ".join(map(format_duration, times))
    yield from measure_history(environment)


def time_command(environment, cwd, *argv):
    start_time = time.perf_counter()
    process = environment.run_command(*argv, cwd=cwd)
    duration = time.perf_counter() - start_time
    assert process.returncode in (0, 1, 3), process.stderr  # 1 and 3 are verdicts
    assert process.stdout or argv[0] == sys.executable, f"{argv} printed nothing"
    return duration


def measure_review(environment, size):
    """Yield the title and the duration of each command, on a review of a pull request with `size` findings."""
    directory = environment.home / str(size)
    harness = ReviewHarness(directory)
    with GitHubServer(make_repo(directory / "acme/shop", {"README.md": "shop\n"})) as forge:
        repo = harness.repo = forge.repo.clone(directory / "clone")
        repo.git("checkout", "-b", "feature")
        repo.commit({"app.py": samples.create_source(size)})
        repo.git("push", "origin", "feature")
        harness.reviewers = create_reviewers_with_edits(size)
        start_time = time.perf_counter()
        session = harness.run_review()
        yield "the engine, ten rounds", time.perf_counter() - start_time
        assert session.state.outcome == "unresolved"
        review_id = session.review_directory.name

        def measure_command(command, runs=RUN_COUNTS[size]):
            action = partial(time_command, environment, repo.path, "codex-review", *command.split())
            return f"`{command}`", measure_medians(action, runs=runs)[0]

        yield from map(measure_command, REVIEW_COMMANDS)
        if forge.executable:
            forge.connect_clone(repo, environment)
            yield measure_command("publish --dry-run")
            yield measure_command("publish --yes", runs=1)  # a second run has nothing to post
            assert forge.threads
    repo.write({"app.py": samples.create_source(size + 1)})
    yield measure_command("recheck --dry-run")
    store_dismissals(repo.path, review_id, harness.reviewers.local + harness.reviewers.codex)
    yield measure_command("dismissals")
    show_review = partial(time_first_paint, environment, "UNRESOLVED", "codex-review", "show", review_id)
    yield "`show`, to the verdict", measure_medians(show_review, runs=RUN_COUNTS[size])[0]
    yield from measure_replay(environment, session)


def create_reviewers_with_edits(size):
    reviewers = samples.create_reviewers(size, disputed=size // 10)
    findings = reviewers.local + reviewers.codex
    reviewers.edits = {
        finding["id"]: [create_edit(old=finding["quote"], new=f"{finding['quote']} if count else 0")]
        for finding in findings[:MAX_EDITED_FINDING_COUNT]
    }
    return reviewers


def store_dismissals(root, review_id, findings):
    with DismissalStore(root).edit_dismissals() as dismissal_set:
        dismissal_set.dismissals = [
            Dismissal(
                id=f"{index:08x}",
                review_id=review_id,
                timestamp=time.time(),
                branch="feature",
                pull_request_number=None,
                finding=finding,
                raised_by=("codex",),
                reason=finding["title"],
                is_chain_only=False,
            )
            for index, finding in enumerate(findings)
        ]


def measure_history(environment):
    summary = review_store.list_summaries(None)[-1]
    for number in range(1, 1000):
        copy = review_store.create_review_directory(review_store.get_reviews_directory())
        shutil.copy(copy.with_name(summary.id) / review_store.JOURNAL_FILE_NAME, copy)
        review_store.write_summary(copy, replace(summary, id=copy.name, started=summary.started - number))
    commands = {
        "`--help`": ("--help",),
        "`list` with 1,000 reviews": ("list",),
        "completion of IDs with 1,000 reviews": ("__complete", "zsh", "show", ""),
        "completion of refs": ("__complete", "zsh", "--base", ""),
    }
    argvs = [(sys.executable, "-c", "pass"), *(("codex-review", *arguments) for arguments in commands.values())]
    python_duration, *durations = measure_medians(
        *(partial(time_command, environment, summary.root, *argv) for argv in argvs)
    )
    for title, duration in zip(commands, durations, strict=True):
        yield format_comparison(title, duration, "Python's start", python_duration)


def measure_replay(environment, session):
    cursor = PlaybackCursor(session)
    cursor.sync_history()
    step_count = len(cursor.visible_indexes)
    with Terminal(environment, "codex-review", "replay", session.review_directory.name) as terminal:
        terminal.wait_until(f"/{step_count} ")
        terminal.send_keys(">").wait_until(f" {step_count}/{step_count} ")
        terminal.drain_output(1)
        yield "the report in the app", terminal.send_keys("r").wait_until("Summary")
        terminal.send_keys("q").drain_output(1)
        times = []
        for step in range(step_count - 1, step_count - 11, -1):
            times.append(terminal.send_keys(",").wait_until(f" {step}/{step_count} "))
            terminal.drain_output(0.1)
        yield "a step back in `replay`", statistics.median(times)

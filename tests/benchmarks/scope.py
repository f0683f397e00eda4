"""Resolving the scope and building the snapshot, in repositories of 1,000 and 100,000 files."""

import shutil
import sysconfig
import tempfile
from pathlib import Path

from benchmarks import samples
from benchmarks.timing import format_comparison, format_duration, measure_medians, time_action
from benchmarks.turns import measure_turn_gaps
from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.workspace import Workspace
from support.repos import make_repo


def create_repository(directory, file_count):
    """Each file is a distinct 2 KB slice of the standard library, so that the search for secrets gets real code."""
    sources = b"".join(file.read_bytes() for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    step = (len(sources) - 2000) // file_count
    files = {
        f"pkg{index // 1000}/part{index // 25 % 40}/module_{index}.py": sources[index * step : index * step + 2000]
        for index in range(file_count)
    }
    repo = make_repo(directory, files | {".gitignore": "build/\n.env\n"})
    repo.git("repack", "-adq", "--window=0")
    changed_files = list(files)[:: file_count // 20]
    repo.write(dict.fromkeys(changed_files, "value = None\n") | {"new.py": "x = 1\n", ".env": "A=1\n"})
    repo.write({f"build/{index // 100}/{index}.o": "" for index in range(file_count // 20)})
    repo.git("status")
    return repo


def run_benchmark(environment, server):
    for file_count in (1_000, 100_000):
        repo = create_repository(environment.home / str(file_count), file_count)
        yield from measure_repository(environment, repo, file_count)
    repo.write({"app.py": samples.create_source(6)})
    yield from measure_turn_gaps(environment, server, repo)


def measure_repository(environment, repo, file_count):
    def create_workspace():
        workspace = Workspace.create_for_review(ScopeRequest(repo.path), Path(tempfile.mkdtemp()))
        assert len(workspace.scope.files) == 21
        return workspace

    def time_snapshot():
        workspace.create_snapshot_directory()
        duration = time_action(workspace.build_snapshot)
        shutil.rmtree(workspace.snapshot_directory)
        return duration

    def time_checkout_index():
        with tempfile.TemporaryDirectory() as directory:
            return time_action(lambda: repo.git("checkout-index", "--all", f"--prefix={directory}/"))

    workspace, size = create_workspace(), f"{file_count:,} files"
    snapshot, checkout = measure_medians(time_snapshot, time_checkout_index, runs=11 if file_count <= 1000 else 3)
    yield format_comparison(f"building the snapshot of {size}", snapshot, "`git checkout-index`", checkout)
    scope, status, dry_run = measure_medians(
        lambda: time_action(create_workspace),
        lambda: time_action(lambda: repo.git("status", "--ignored")),
        lambda: time_action(lambda: environment.run_command("codex-review", "--dry-run", cwd=repo.path, check=True)),
    )
    yield format_comparison(f"scope in {size}, with hidden files and material", scope, "`git status --ignored`", status)
    yield format_comparison("all of `--dry-run` there, with Python's start", dry_run, "`git status --ignored`", status)
    workspace.create_snapshot_directory()
    workspace.build_snapshot()
    yield (
        f"removing the snapshot of {size}, as far as the report waits",
        format_duration(time_action(workspace.remove_snapshot)),
    )

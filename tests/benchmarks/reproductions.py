"""The overhead and the concurrency of test runs, in a project of 1,000 files with 100 MB of dependencies."""

import random
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

from benchmarks.scope import create_repository
from benchmarks.timing import format_comparison, format_duration, measure_medians, time_action
from support.sandbox_harness import SandboxHarness
from support.waiting import wait_until

DEPENDENCY_FILE_COUNT = 10_000
DEPENDENCY_FILE_BYTES = 10_000


def create_project(directory):
    repo = create_repository(directory, 1000)
    repo.write({".gitignore": "build/\n.env\nnode_modules/\n", "package.json": "{}\n"})
    generator = random.Random(0)
    for index in range(DEPENDENCY_FILE_COUNT):
        path = f"node_modules/package{index // 40}/part{index // 10 % 4}/{index}.js"
        repo.write({path: generator.randbytes(DEPENDENCY_FILE_BYTES // 2).hex()})
    return repo


def run_benchmark(environment, server):
    sandbox = SandboxHarness(create_project(environment.home / "shop"))
    sources = [sandbox.workspace.snapshot_directory, sandbox.repo.path / "node_modules"]

    def run_failing_test(seconds):
        """A failure is the slower case, because the copy is then scanned for an exceeded limit."""
        result = sandbox.run_script(f"test -d node_modules/package0 && sleep {seconds} && exit 3")
        assert result.exit_code == 3, result

    def time_runs(run_count, seconds):
        with ThreadPoolExecutor(run_count) as pool:
            duration = time_action(lambda: list(pool.map(run_failing_test, [seconds] * run_count)))
        wait_until(lambda: not sandbox.list_run_directories(), "the deletion of the copies")
        return duration

    def time_copy():
        with tempfile.TemporaryDirectory() as directory:
            return time_action(lambda: subprocess.run(["cp", "-a", *sources, directory], check=True))

    def time_four_tests(jobs):
        sandbox.configure_runner(jobs=jobs)
        time_runs(1, 0)  # fills the new runner's caches
        return time_runs(4, 1)

    yield "the sandbox's self-test, once for each review", format_duration(time_action(sandbox.runner.check_sandbox))
    yield "the first run, which also indexes the dependencies", format_duration(time_runs(1, 0))
    overhead, copy = measure_medians(lambda: time_runs(1, 0), time_copy)
    yield format_comparison("time that a run adds to its test (target ratio: 1.5)", overhead, "`cp -a`", copy)
    concurrent, sequential = measure_medians(lambda: time_four_tests(4), lambda: time_four_tests(1), runs=3)
    yield format_comparison("four tests of 1 s with `--jobs 4`", concurrent, "`--jobs 1`", sequential)

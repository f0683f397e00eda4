"""The Files screen on a diff of 2,000 files and 100,000 lines: time to open, key to paint and memory."""

import statistics
import sys
from pathlib import Path

import psutil

from benchmarks.timing import Terminal, format_duration
from codex_review.debate.reducer import create_initial_state
from codex_review.debate.scope import Scope
from codex_review.engine.session import Session
from codex_review.tui.app import run_app
from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.workspace import Workspace
from support.debates import create_start_event
from support.repos import make_repo


def create_files(version):
    return {
        f"module_{index:04}.py": "".join(f"File{index}Line{line}x = compute({version}, 'a')\n" for line in range(25))
        for index in range(2000)
    }


def run_benchmark(environment, server):
    repo = make_repo(environment.home / "large", create_files(1))
    repo.write(create_files(2))
    directory = environment.home / "review"
    directory.mkdir()
    scope = Workspace.create_for_review(ScopeRequest(repo.path), directory).scope
    (directory / "scope.json").write_text(scope.model_dump_json())
    with Terminal(environment, sys.executable, "-m", "benchmarks.files", directory) as terminal:
        terminal.wait_until("Pre-analysis")
        terminal.drain_output(1)
        yield "open the Files screen", format_duration(terminal.send_keys("f").wait_until("File0Line24x"))
        line_durations, file_durations = [], []
        for line in range(1, 25):
            terminal.drain_output(0.05)
            line_durations.append(terminal.send_keys("j").wait_until(f"File0Line{line}x"))
        for index in range(1, 31):
            terminal.drain_output(0.25)
            file_durations.append(terminal.send_keys("]").wait_until(f"File{index}Line24x"))
        yield "key to paint, next line, median", format_duration(statistics.median(line_durations))
        yield "key to paint, next file, median", format_duration(statistics.median(file_durations))
        yield "memory (RSS)", f"{psutil.Process(terminal.process.pid).memory_info().rss / 1e6:.0f} MB"


if __name__ == "__main__":
    review_directory = Path(sys.argv[1])
    start = create_start_event(scope=Scope.model_validate_json((review_directory / "scope.json").read_text()))
    states = [create_initial_state(start)]
    run_app(Session("show", lambda session: None, state_history=states, review_directory=review_directory))

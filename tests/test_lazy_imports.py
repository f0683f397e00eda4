"""Slow modules are not imported before they are needed. The import rules between packages are in pyproject.toml."""

import sys

import pytest

pytestmark = pytest.mark.skipif(sys.version_info < (3, 15), reason="__lazy_modules__ requires Python 3.15.")

SCRIPT = """
import sys
from codex_review.cli.main import main
{setup}
try:
    sys.exit(main(sys.argv[1:]))
finally:
    slow_modules = {{"pydantic", "psutil", "markdown_it", "codex_review.debate.state"}}
    print("Imported:", sorted(sys.modules.keys() & slow_modules))
"""

# Draws the app with a worker that does nothing, so that only the main thread's imports are observed.
FIRST_FRAME_SETUP = """
from codex_review.cli import session_runner
from codex_review.engine.session import Session
from codex_review.tui.app import ReviewApp

async def exit_after_first_frame(pilot):
    await pilot.pause()
    pilot.app.exit()

run_app = ReviewApp.run
ReviewApp.run = lambda app: run_app(app, headless=True, auto_pilot=exit_after_first_frame)
Session.run_worker = lambda session: None
session_runner.has_terminal = lambda: True
"""


@pytest.fixture
def run_in_subprocess(environment, harness):
    """Return a function that runs main() in a new process, in a repository with one stored review."""
    harness.run_review()
    environment.env["HOME"] = str(harness.repo.path.parent / "home")

    def run_script(arguments, setup=""):
        script = SCRIPT.format(setup=setup)
        return environment.run_command(sys.executable, "-c", script, *arguments.split(), cwd=harness.repo.path)

    return run_script


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [("--help", "exit codes:"), ("list", "consensus"), ("__complete fish replay app", "paths")],
)
def test_help_list_and_completion_import_no_slow_module(run_in_subprocess, arguments, expected_text):
    process = run_in_subprocess(arguments)
    assert process.returncode == 0, process.stderr
    assert expected_text in process.stdout
    assert process.stdout.splitlines()[-1] == "Imported: []"


@pytest.mark.parametrize("arguments", ["review", "plan app.py", "demo", "show", "replay"])
def test_first_frame_imports_no_slow_module(run_in_subprocess, arguments):
    process = run_in_subprocess(arguments, FIRST_FRAME_SETUP)
    assert process.returncode == 130, process.stderr
    assert process.stdout.splitlines()[-1] == "Imported: []"

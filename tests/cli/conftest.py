import json
import subprocess
import sys
from typing import NamedTuple

import pytest

from codex_review.cli.main import main
from support.review_harness import create_changed_repo
from support.reviewers import create_agreeing_reviewers

# A child inherits ignored signals: SIGINT from a shell's background job, SIGHUP from nohup.
RESET_SIGNALS_AND_EXEC = """
import os, signal, sys
for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
    signal.signal(signal_number, signal.SIG_DFL)
os.execvp(sys.argv[1], sys.argv[1:])
"""


class InstalledCli:
    """Runs the installed command, with the real agent CLIs, in a repository with one changed file."""

    def __init__(self, environment):
        self.environment = environment
        self.repo = create_changed_repo(environment.home / "shop")
        self.reviews_directory = environment.home / ".local/state/codex-review/reviews"

    def run_command(self, *arguments, exit_code=None, **options):
        """Return the CompletedProcess, after asserting `exit_code` if it is given."""
        process = self.environment.run_command("codex-review", *arguments, **{"cwd": self.repo.path, **options})
        if exit_code is not None:
            assert process.returncode == exit_code, process.stderr
        return process

    def run_json_command(self, *arguments, **options):
        return json.loads(self.run_command(*arguments, "--format", "json", **options).stdout)

    def start_process(self, *arguments, **streams):
        """Return a Popen with default signal dispositions. `streams` overrides stdin, stdout and stderr."""
        argv = [sys.executable, "-c", RESET_SIGNALS_AND_EXEC, "codex-review", *arguments]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen(argv, cwd=self.repo.path, env=self.environment.env, text=True, **streams)


class CommandResult(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


@pytest.fixture
def cli(environment, server):
    server.script = create_agreeing_reviewers()
    return InstalledCli(environment)


@pytest.fixture
def run_main(harness, monkeypatch, capfd):
    """Return a function that calls main() in this process, with no agent CLI installed."""
    monkeypatch.chdir(harness.repo.path)
    monkeypatch.setattr("codex_review.agents.registry.BackendSpec.find_executable", lambda backend: None)

    def call_main(*arguments):
        return CommandResult(main([str(argument) for argument in arguments]), *capfd.readouterr())

    return call_main

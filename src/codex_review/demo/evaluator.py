"""Runs the demo's tests in the sandbox, or uses their recorded results if the sandbox cannot run them."""

import threading
from pathlib import Path

from codex_review.debate.evidence import Evidence
from codex_review.debate.reply import Edit, Reproduction
from codex_review.debate.settings import Settings
from codex_review.debate.types import Side
from codex_review.demo.recorded_runner import RecordedRunner
from codex_review.demo.script import CONTROL_COMMAND
from codex_review.engine.playback_clock import PlaybackClock
from codex_review.reproduction.evaluation import CommandRunner, evaluate_reproduction
from codex_review.reproduction.runner import SandboxRunner
from codex_review.workspace.workspace import Workspace

_RESULT_DELAY_SECONDS = 5
"""The playback time for reading the caption of the previous turn, before the caption of the results replaces it."""


class DemoEvaluator:
    def __init__(
        self, clock: PlaybackClock, use_sandbox: bool, workspace: Workspace, review_directory: Path, settings: Settings
    ) -> None:
        self._clock = clock
        self._workspace = workspace
        self._sandbox_runner = SandboxRunner(workspace, review_directory, settings) if use_sandbox else None
        self._selected_runner: CommandRunner | None = None
        self._lock = threading.Lock()

    def check_sandbox(self) -> str:
        """Report no failure, because the recorded results are always available."""
        return ""

    def evaluate_reproduction(
        self, author: Side, reproduction: Reproduction | None, edits: tuple[Edit, ...], cancel_event: threading.Event
    ) -> Evidence:
        initial_skip_count = self._clock.skip_count
        runner = self._select_runner(cancel_event) if reproduction else None
        evidence = evaluate_reproduction(runner, self._workspace, author, reproduction, edits, cancel_event)
        self._clock.wait_for_duration(_RESULT_DELAY_SECONDS, cancel_event, initial_skip_count)
        return evidence.model_copy(update={"is_recorded": isinstance(runner, RecordedRunner)})

    def run_stored_test(self, reproduction: Reproduction, author: Side, cancel_event: threading.Event) -> Evidence:
        return self.evaluate_reproduction(author, reproduction, (), cancel_event)

    def _select_runner(self, cancel_event: threading.Event) -> CommandRunner:
        """Select the sandbox if the sample project's own tests pass in it, which requires Codex and python3."""
        with self._lock:
            if self._selected_runner is None:
                runner = self._sandbox_runner
                if runner and runner.run_command({}, CONTROL_COMMAND, "", cancel_event).exit_code == 0:
                    self._selected_runner = runner
                else:
                    self._selected_runner = RecordedRunner()
            return self._selected_runner

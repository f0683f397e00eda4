"""The interface through which the loop runs reproductions, and its implementation on Codex's sandbox."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from codex_review.debate.evidence import Evidence
from codex_review.debate.reply import Edit, Reproduction
from codex_review.debate.settings import Settings
from codex_review.debate.types import Side
from codex_review.reproduction.evaluation import evaluate_reproduction, run_stored_test
from codex_review.reproduction.runner import SandboxRunner
from codex_review.workspace.workspace import Workspace


class Evaluator(Protocol):
    """The methods are called concurrently, while the snapshot exists. A cancelled run raises TurnCancelled."""

    def check_sandbox(self) -> str:
        """Return "" if tests can run, else the cause. Called before each test, so the result must be cached."""

    def evaluate_reproduction(
        self, author: Side, reproduction: Reproduction | None, edits: tuple[Edit, ...], cancel_event: threading.Event
    ) -> Evidence:
        """If `reproduction` is None or the self-test failed, only check `edits`, and return the state "none"."""

    def run_stored_test(self, reproduction: Reproduction, author: Side, cancel_event: threading.Event) -> Evidence:
        """Run a test of the previous review. The state is "reproduced" if it fails as before."""


EvaluatorFactory = Callable[[Workspace, Path, Settings], Evaluator]
"""Takes the workspace, the review directory and the settings."""


class SandboxEvaluator:
    def __init__(self, workspace: Workspace, review_directory: Path, settings: Settings) -> None:
        self._workspace = workspace
        self._runner = SandboxRunner(workspace, review_directory, settings)

    def check_sandbox(self) -> str:
        return self._runner.check_sandbox()

    def evaluate_reproduction(
        self, author: Side, reproduction: Reproduction | None, edits: tuple[Edit, ...], cancel_event: threading.Event
    ) -> Evidence:
        return evaluate_reproduction(self._runner, self._workspace, author, reproduction, edits, cancel_event)

    def run_stored_test(self, reproduction: Reproduction, author: Side, cancel_event: threading.Event) -> Evidence:
        return run_stored_test(self._runner, reproduction, author, cancel_event)

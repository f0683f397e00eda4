"""Runs the stored tests of a review's agreed findings on the current checkout, without agents or a journal."""

import shutil
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from codex_review.debate.events import InheritedFinding
from codex_review.debate.evidence import Evidence
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.settings import Settings
from codex_review.debate.state import ReviewState
from codex_review.engine.continuation import list_cited_paths
from codex_review.engine.options import RecheckOptions, ReviewOptions
from codex_review.engine.preparation import validate_finished_code_review
from codex_review.engine.settings_resolution import get_inherited_overrides, is_ci_environment, resolve_settings
from codex_review.errors import EmptyScopeError, InvalidInputError, translate_storage_errors
from codex_review.filesystem import remove_in_background
from codex_review.reproduction.evaluation import run_stored_test
from codex_review.reproduction.runner import SandboxRunner
from codex_review.storage import review_store
from codex_review.workspace.recheck import choose_recheck_root, describe_missing_work
from codex_review.workspace.workspace import Workspace


def run_stored_tests(
    state: ReviewState,
    options: ReviewOptions,
    recheck_options: RecheckOptions,
    cancel_event: threading.Event,
    on_warning: Callable[[str], None],
) -> list[tuple[InheritedFinding, Evidence]]:
    """Return the result of each stored test of `state`, the most severe finding first. Raises TurnCancelled."""
    findings = _get_findings_with_tests(state)
    settings = _resolve_test_settings(state, options)
    scope, earlier_directory = state.start.scope, recheck_options.previous_review_directory
    root = choose_recheck_root(earlier_directory, recheck_options.cwd, recheck_options.force_current_checkout)
    with _create_temporary_review_directory(earlier_directory.parent) as directory:
        cited_paths = list_cited_paths(state)
        workspace = Workspace.create_for_recheck(scope, earlier_directory, root, directory, cited_paths=cited_paths)
        if not recheck_options.force_current_checkout and (
            location := describe_missing_work(scope, cited_paths, earlier_directory, directory)
        ):
            on_warning(f"The reviewed work seems to be {location}. Without it, a passing test proves no fix.")
        workspace.create_snapshot_directory()
        workspace.build_snapshot()
        runner = SandboxRunner(workspace, directory, settings)
        with ThreadPoolExecutor(settings.jobs) as pool:
            futures = [
                (inherited, pool.submit(run_stored_test, runner, test, inherited.reproduction_author, cancel_event))
                for inherited in findings
                if (test := inherited.reproduction)
            ]
            return [(inherited, future.result()) for inherited, future in futures]


def _get_findings_with_tests(state: ReviewState) -> list[InheritedFinding]:
    """Raises EmptyScopeError if no agreed finding has a stored test."""
    validate_finished_code_review(state)
    agreed_ids = {finding.id for finding in state.get_findings_by_status("agreed")}
    if findings := [
        item for item in get_inherited_findings(state) if item.reproduction and item.finding.id in agreed_ids
    ]:
        return findings
    cause = "no test reproduced an agreed finding" if state.start.settings.run_tests else "it ran with tests off"
    raise EmptyScopeError(f"Review {state.start.id} has no stored test: {cause}.")


def _resolve_test_settings(state: ReviewState, options: ReviewOptions) -> Settings:
    """Return the settings that a recheck of `state` would have. Raises InvalidInputError if they disable tests."""
    inherited_overrides = get_inherited_overrides(state.start.settings)
    settings, _ = resolve_settings(
        options.flags, inherited_overrides, options.config, is_trusted=state.start.is_trusted
    )
    if settings.run_tests:
        return settings
    if options.flags.run_tests is False:
        raise InvalidInputError("No test ran: --tests-only and --no-run-tests cannot be combined.")
    if options.config.run_tests is False:
        cause = "config.toml sets run_tests = false"
    elif is_ci_environment():
        cause = "tests are off by default where CI is set, since the code may be a third party's"
    else:
        cause = "tests are off by default after a review of a pull request, in CI or with tests off"
    raise InvalidInputError(f"No test ran: {cause}. Add --run-tests to run them in the sandbox.")


@contextmanager
def _create_temporary_review_directory(reviews_directory: Path) -> Iterator[Path]:
    """The sandbox hides `reviews_directory`. Without a journal, the new directory is not listed as a review."""
    directory = review_store.create_review_directory(reviews_directory)
    try:
        with review_store.lock_review(directory), translate_storage_errors(f"write to {directory}"):
            yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)
        remove_in_background(directory)  # a test may have left read-only directories

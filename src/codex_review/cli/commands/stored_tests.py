"""`recheck --tests-only`: prints one line for each stored test."""

import threading
from argparse import Namespace

from codex_review.agents.protocol import TurnCancelled
from codex_review.cli.console import write_stderr, write_stdout
from codex_review.cli.headless import handle_stop_signals
from codex_review.debate.events import InheritedFinding
from codex_review.debate.evidence import Evidence
from codex_review.engine.options import RecheckOptions, ReviewOptions
from codex_review.engine.stored_tests import run_stored_tests
from codex_review.errors import STOPPED_EXIT_CODE, InvalidInputError, ReviewError
from codex_review.report.evidence import format_command
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from codex_review.text import collapse_whitespace, replace_control_characters

_RESULT_LABELS = {"reproduced": "still fails", "not_reproduced": "passes"}


def recheck_stored_tests(arguments: Namespace, options: ReviewOptions, recheck_options: RecheckOptions) -> int:
    for name in ("dry_run", "format", "output", "fail_on"):
        if getattr(arguments, name):
            raise InvalidInputError(f"--tests-only and --{name.replace('_', '-')} cannot be combined.")
    state = read_journal(recheck_options.previous_review_directory / review_store.JOURNAL_FILE_NAME)[-1]
    cancel_event = threading.Event()
    try:
        with handle_stop_signals(cancel_event.set):
            results = run_stored_tests(
                state, options, recheck_options, cancel_event, lambda text: write_stderr(f"codex-review: {text}")
            )
    except TurnCancelled:
        return STOPPED_EXIT_CODE
    write_stdout("".join(_format_result(*result) for result in results))
    tested_ids = {inherited.finding.id for inherited, _ in results}
    if other_ids := [finding.id for finding in state.get_findings_by_status("agreed") if finding.id not in tested_ids]:
        write_stderr(f"codex-review: Not checked, for lack of a stored test: {', '.join(other_ids)}.")
    states = {evidence.state for _, evidence in results}
    if "reproduced" in states:
        return 1
    return 0 if states == {"not_reproduced"} else ReviewError.exit_code


def _format_result(inherited: InheritedFinding, evidence: Evidence) -> str:
    finding, command = inherited.finding, evidence.reproduction.command if evidence.reproduction else ()
    label = _RESULT_LABELS.get(evidence.state, "inconclusive")
    reason = "" if evidence.state in _RESULT_LABELS else evidence.reason
    line = f"{finding.id} {label}: {finding.title} ({format_command(command)}) {reason}"
    return replace_control_characters(collapse_whitespace(line)) + "\n"

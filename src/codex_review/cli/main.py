"""The entry point: dispatches to a command handler and converts exceptions to exit codes."""

__lazy_modules__ = [
    "codex_review.cli.commands",
    "codex_review.cli.completion.shells",
    "codex_review.cli.config",
    "codex_review.cli.session_runner",
    "codex_review.redaction",
    "traceback",
]

import gc
import io
import sys
import traceback
from argparse import Namespace
from collections.abc import Sequence

from codex_review.cli.commands import dismissals, doctor, history, implement, integrations, patch, publish, review
from codex_review.cli.completion.shells import print_candidates
from codex_review.cli.config import resolve_theme
from codex_review.cli.console import write_stderr
from codex_review.cli.parser import parse_arguments
from codex_review.cli.session_runner import SessionResult
from codex_review.errors import STOPPED_EXIT_CODE, EmptyScopeError, ReviewError
from codex_review.redaction import sanitize_diagnostic


def run() -> None:
    """The console script, named in pyproject.toml."""
    raise_gc_threshold()
    sys.exit(main(sys.argv[1:]))


def raise_gc_threshold() -> None:
    """Run the garbage collector less often: imports, journal decoding and rendering create little garbage."""
    gc.set_threshold(100_000)


def main(argv: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        return _run_command(argv)
    except ReviewError as error:
        write_stderr(f"codex-review: {error}")
        return error.exit_code
    except KeyboardInterrupt:
        return STOPPED_EXIT_CODE
    except Exception:
        # An uncaught exception exits with 1, which is the exit code of a finished review with findings.
        write_stderr(
            sanitize_diagnostic(traceback.format_exc())
            + "codex-review: This is a bug. Completed turns are stored; `codex-review resume` continues the review."
        )
        return ReviewError.exit_code


def _run_command(argv: Sequence[str]) -> int:
    if argv and argv[0] == "__complete":  # its arguments are an incomplete command line, which argparse rejects
        return print_candidates(argv[1:])
    arguments = parse_arguments(argv)
    result = _call_handler(arguments)
    return result if isinstance(result, int) else _run_exit_action(result, arguments)


def _call_handler(arguments: Namespace) -> int | SessionResult:
    # A dict of handlers would import every command module.
    match arguments.command:
        case "review":
            return review.review_code(arguments)
        case "plan":
            return review.review_plan(arguments)
        case "recheck":
            return review.recheck_fixes(arguments)
        case "resume":
            return review.resume_stored_review(arguments)
        case "demo":
            return review.run_demo(arguments)
        case "list":
            return history.list_reviews(arguments)
        case "show":
            return history.show_review(arguments)
        case "replay":
            return history.replay_review(arguments)
        case "report":
            return history.export_report(arguments)
        case "rm":
            return history.remove_reviews(arguments)
        case "dismissals":
            return dismissals.manage_dismissals(arguments)
        case "implement":
            return implement.implement_contracts(arguments)
        case "patch":
            return patch.print_patch(arguments)
        case "publish":
            return publish.publish_review(arguments)
        case "doctor":
            return doctor.check_installation(arguments)
        case "skill":
            return integrations.install_skill(arguments)
        case "completion":
            return integrations.print_completion_script(arguments)
    raise AssertionError(f"No handler for the command {arguments.command!r}.")


def _run_exit_action(result: SessionResult, arguments: Namespace) -> int:
    """Run the action that the user selected in the app and return its exit code, else `result.exit_code`."""
    state, review_directory = result.session.state, result.session.review_directory
    if state and review_directory and result.exit_action.implement:
        return implement.launch_implementation_agent(state, review_directory, result.exit_action.implement)
    if state and result.exit_action.recheck:
        try:
            return _run_command(["recheck", state.start.id, "--theme", resolve_theme(arguments)])
        except EmptyScopeError as error:
            write_stderr(str(error))
    return result.exit_code

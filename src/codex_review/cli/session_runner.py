"""Runs a session in the app or headless, then writes its report and computes its exit code."""

__lazy_modules__ = [
    "codex_review.cli.final_summary",
    "codex_review.cli.headless",
    "codex_review.cli.quiet_output",
    "codex_review.debate.verdict",
    "codex_review.tui.app",
]

from argparse import Namespace
from dataclasses import dataclass

from codex_review.cli.config import resolve_theme
from codex_review.cli.console import has_terminal, write_stderr
from codex_review.cli.final_summary import format_final_summary
from codex_review.cli.headless import run_headless
from codex_review.cli.output import format_output_options, write_report
from codex_review.cli.quiet_output import write_quiet_output
from codex_review.debate.verdict import get_exit_code
from codex_review.engine.exit_action import ExitAction
from codex_review.engine.session import Session
from codex_review.errors import STOPPED_EXIT_CODE
from codex_review.tui.app import run_app


@dataclass(frozen=True)
class SessionResult:
    session: Session
    exit_action: ExitAction
    """The action that the user selected when exiting the app. `main` runs it."""
    exit_code: int
    """Applies unless `exit_action` runs another command."""


def is_interactive(arguments: Namespace) -> bool:
    return not (arguments.headless or arguments.quiet) and has_terminal()


def run_session(session: Session, arguments: Namespace) -> SessionResult:
    """Run `session` until its worker exits. Raises `session.error`, if set, after writing the report."""
    if session.is_interactive:
        exit_action = run_app(session, resolve_theme(arguments))
    else:
        run_headless(session, arguments.quiet)
        exit_action = ExitAction()

    state = session.state
    if state is None:
        # Ctrl-C also kills a running git subprocess. The resulting error is not reported.
        if session.error and (session.is_interactive or not session.stop_event.is_set()):
            raise session.error
        return SessionResult(session, exit_action, STOPPED_EXIT_CODE)

    if arguments.quiet:
        write_quiet_output(arguments, session.state_history)
    elif arguments.output or arguments.format or not session.is_interactive:
        write_report(arguments, session.state_history)
    if session.is_writable and not arguments.quiet:
        write_stderr(format_final_summary(state, session.review_directory, format_output_options(arguments)))
    if session.error:
        raise session.error

    if not (session.is_writable or arguments.fail_on):  # `show` and `replay` exit with 0 unless --fail-on is given
        return SessionResult(session, exit_action, 0)
    return SessionResult(session, exit_action, get_exit_code(state, arguments.fail_on or state.start.settings.fail_on))

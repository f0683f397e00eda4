"""The commands that run a review: `review`, `plan`, `recheck`, `resume` and `demo`.

Engine functions are referenced only inside the nested functions that the worker thread calls. Passing one to
`functools.partial` would import the engine on the main thread and delay the app's first frame.
"""

__lazy_modules__ = [
    "codex_review.cli.commands.stored_tests",
    "codex_review.cli.review_selection",
    "codex_review.demo.session",
    "codex_review.engine.preparation",
    "codex_review.engine.resume",
    "codex_review.engine.start",
    "codex_review.report.markdown",
    "codex_review.storage.review_store",
]

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from codex_review.cli.commands.stored_tests import recheck_stored_tests
from codex_review.cli.config import create_overrides, read_config
from codex_review.cli.console import get_current_directory, write_stdout
from codex_review.cli.output import validate_output_path
from codex_review.cli.plan_input import read_plan
from codex_review.cli.review_selection import is_recheck_candidate, is_resume_candidate, select_review
from codex_review.cli.session_runner import SessionResult, is_interactive, run_session
from codex_review.demo.session import create_demo_session
from codex_review.engine.options import RecheckOptions, ResumeOptions, ReviewOptions, SettingsOverrides
from codex_review.engine.preparation import PreparedReview, prepare_recheck, prepare_review
from codex_review.engine.resume import resume_review
from codex_review.engine.session import Session
from codex_review.engine.start import render_dry_run, start_review
from codex_review.report.markdown import render_markdown_report
from codex_review.storage.review_store import get_reviews_directory
from codex_review.workspace.scope_request import ScopeRequest


def review_code(arguments: Namespace) -> int | SessionResult:
    validate_output_path(arguments.output, arguments.paths)
    scope_request = ScopeRequest(
        get_current_directory(),
        tuple(arguments.paths),
        arguments.staged,
        arguments.base,
        arguments.commit,
        arguments.pr,
        tuple(arguments.expose or ()),
        mr=arguments.mr,
    )
    return _review_scope(arguments, replace(_create_review_options(arguments), is_full=arguments.full), scope_request)


def review_plan(arguments: Namespace) -> int | SessionResult:
    validate_output_path(arguments.output, [arguments.file, *arguments.paths])
    scope_request = ScopeRequest(
        get_current_directory(), tuple(arguments.paths), expose=tuple(arguments.expose or ()), plan=True
    )
    plan_file = "" if arguments.file == "-" else arguments.file
    # /dev/stdin must be resolved before the app starts, because the app replaces standard input with the terminal.
    plan_source = Path(plan_file or "/dev/stdin").resolve()
    options = replace(
        _create_review_options(arguments),
        plan=read_plan(arguments.file),
        plan_file=plan_file,
        plan_source=plan_source,
        is_full=arguments.full,
    )
    return _review_scope(arguments, options, scope_request)


def recheck_fixes(arguments: Namespace) -> int | SessionResult:
    validate_output_path(arguments.output)
    previous_review_directory = select_review(arguments.id, is_recheck_candidate, "recheck")
    recheck_options = RecheckOptions(previous_review_directory, get_current_directory(), arguments.here)
    options = _create_review_options(arguments)
    if arguments.tests_only:
        return recheck_stored_tests(arguments, options, recheck_options)

    def prepare_inputs(session: Session, review_directory: Path) -> PreparedReview:
        return prepare_recheck(options, recheck_options, session, review_directory)

    return _start_new_review(arguments, prepare_inputs)


def resume_stored_review(arguments: Namespace) -> SessionResult:
    validate_output_path(arguments.output)
    options = ResumeOptions(
        rules=tuple(arguments.rule or ()),
        more_rounds=arguments.more_rounds,
        contracts=arguments.contracts,
        note=arguments.note,
        findings=tuple(arguments.finding or ()),
        questions=tuple(arguments.ask or ()),
        plan_verdict="approved" if arguments.approve else "rejected" if arguments.reject else None,
        despite_changes=arguments.despite_changes,
        idle_timeout=arguments.idle_timeout,
        agent_overrides=SettingsOverrides(
            local=arguments.local,
            model=arguments.model,
            effort=arguments.effort,
            profile=arguments.profile,
            local_model=arguments.local_model,
            local_effort=arguments.local_effort,
        ),
        should_wait=arguments.wait,
    )
    review_directory = select_review(arguments.id, partial(is_resume_candidate, options), "resume")

    def run_worker(session: Session) -> None:
        resume_review(session, review_directory, options, render_markdown_report)

    return run_session(Session("live", run_worker, is_interactive(arguments)), arguments)


def run_demo(arguments: Namespace) -> SessionResult:
    validate_output_path(arguments.output)
    session = create_demo_session(
        arguments.plan, arguments.speed, is_interactive(arguments), get_reviews_directory(), use_sandbox=True
    )
    return run_session(session, arguments)


def _create_review_options(arguments: Namespace) -> ReviewOptions:
    flag_overrides, config_overrides = create_overrides(vars(arguments)), create_overrides(read_config())
    return ReviewOptions(flag_overrides, config_overrides, arguments.task, arguments.context)


def _review_scope(arguments: Namespace, options: ReviewOptions, scope_request: ScopeRequest) -> int | SessionResult:
    def prepare_inputs(session: Session, review_directory: Path) -> PreparedReview:
        return prepare_review(options, scope_request, session, review_directory)

    return _start_new_review(arguments, prepare_inputs)


def _start_new_review(
    arguments: Namespace, prepare_inputs: Callable[[Session, Path], PreparedReview]
) -> int | SessionResult:
    def run_worker(session: Session) -> None:
        start_review(session, prepare_inputs, render_markdown_report, get_reviews_directory())

    if arguments.dry_run:
        write_stdout(render_dry_run(Session("live", run_worker, is_interactive=False), prepare_inputs))
        return 0
    return run_session(Session("live", run_worker, is_interactive(arguments)), arguments)

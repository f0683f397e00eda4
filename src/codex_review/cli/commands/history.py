"""The commands for stored reviews: `list`, `show`, `replay`, `report` and `rm`."""

__lazy_modules__ = [
    "codex_review.agents.orphan_processes",
    "codex_review.cli.output",
    "codex_review.cli.quiet_output",
    "codex_review.cli.review_table",
    "codex_review.cli.session_runner",
    "codex_review.debate.verdict",
    "codex_review.engine.follow",
    "codex_review.engine.options",
    "codex_review.engine.playback_clock",
    "codex_review.engine.resume",
    "codex_review.engine.session",
    "codex_review.git.command",
    "codex_review.report.markdown",
    "codex_review.storage.journal",
]

import json
import shutil
import sys
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from codex_review.agents.orphan_processes import compute_process_tag, kill_orphan_processes
from codex_review.cli.console import get_current_directory, write_stderr, write_stdout
from codex_review.cli.output import validate_output_path, write_report
from codex_review.cli.quiet_output import write_quiet_output
from codex_review.cli.review_table import format_review_table, format_timestamp
from codex_review.cli.session_runner import SessionResult, is_interactive, run_session
from codex_review.debate.verdict import get_exit_code
from codex_review.engine.follow import follow_review, load_journal
from codex_review.engine.options import ResumeOptions
from codex_review.engine.playback_clock import PlaybackClock
from codex_review.engine.resume import resume_review
from codex_review.engine.session import Session
from codex_review.errors import InvalidInputError
from codex_review.git.command import find_project_root
from codex_review.report.markdown import render_markdown_report
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from codex_review.storage.review_summary import encode_summary
from codex_review.text import collapse_whitespace, replace_control_characters

SECONDS_PER_DAY = 24 * 60 * 60


def list_reviews(arguments: Namespace) -> int:
    root = None if arguments.all else find_project_root(get_current_directory())
    summaries = review_store.list_summaries(root)
    if arguments.format == "json":
        write_stdout(json.dumps(list(map(encode_summary, summaries)), ensure_ascii=False, indent=2) + "\n")
    elif summaries:
        max_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
        write_stdout(format_review_table(summaries, max_width, include_root=arguments.all))
    elif root:
        write_stderr(f"There is no review of {root} yet. --all lists the reviews of all directories.")
    else:
        write_stderr("No review is stored.")
    return 0


def show_review(arguments: Namespace) -> SessionResult:
    validate_output_path(arguments.output)
    review_directory = _find_review_directory(arguments.id)

    def run_worker(session: Session) -> None:
        def take_over() -> None:
            resume_review(session, review_directory, ResumeOptions(), render_markdown_report)

        follow_review(session, review_directory, take_over)

    return run_session(Session("show", run_worker, is_interactive(arguments)), arguments)


def replay_review(arguments: Namespace) -> SessionResult:
    if arguments.id is not None and (not arguments.id.isalnum() or Path(arguments.id).is_file()):
        journal_path = Path(arguments.id)
    else:
        journal_path = _find_review_directory(arguments.id) / review_store.JOURNAL_FILE_NAME
    validate_output_path(arguments.output, [str(journal_path)])

    def run_worker(session: Session) -> None:
        if journal_path.name == review_store.JOURNAL_FILE_NAME:
            session.replayed_directory = journal_path.parent
        load_journal(session, journal_path)

    playback_clock = PlaybackClock(speed=arguments.speed)
    return run_session(Session("replay", run_worker, is_interactive(arguments), playback_clock), arguments)


def export_report(arguments: Namespace) -> int:
    validate_output_path(arguments.output)
    state_history = read_journal(_find_review_directory(arguments.id) / review_store.JOURNAL_FILE_NAME)
    if arguments.quiet:
        write_quiet_output(arguments, state_history)
    else:
        write_report(arguments, state_history)
    return get_exit_code(state_history[-1], arguments.fail_on) if arguments.fail_on else 0


def remove_reviews(arguments: Namespace) -> int:
    if bool(arguments.ids) == (arguments.older_than is not None):
        raise InvalidInputError("rm takes either review IDs or --older-than DAYS. See `codex-review rm --help`.")
    if arguments.ids:
        _remove_reviews_by_id(arguments.ids)
    else:
        _remove_reviews_by_age(arguments.older_than)
    return 0


def _find_review_directory(id_prefix: str | None) -> Path:
    """Return the review with `id_prefix`, or the current project's latest review if it is None."""
    if id_prefix is None:
        return review_store.find_latest_review(find_project_root(get_current_directory()))
    return review_store.find_review(id_prefix)


def _remove_reviews_by_id(id_prefixes: Sequence[str]) -> None:
    """Delete the reviews with `id_prefixes`. If any of them is unknown or locked, none is deleted."""
    review_directories = list(dict.fromkeys(map(review_store.find_review, id_prefixes)))
    for review_directory in review_directories:
        if review_store.is_review_locked(review_directory):
            raise InvalidInputError(
                f"Review {review_directory.name} is open in another process. Exit that process. Nothing was deleted."
            )
    for review_directory in review_directories:
        _remove_review(review_directory)
        write_stderr(f"Deleted review {review_directory.name}.")


def _remove_reviews_by_age(max_age_days: float) -> None:
    summaries = review_store.find_reviews_used_before(time.time() - max_age_days * SECONDS_PER_DAY)
    if not summaries:
        write_stderr(f"No review is older than {max_age_days:g} days. Nothing was deleted.")
    for review_directory, summary in summaries.items():
        try:
            _remove_review(review_directory)
        except review_store.ReviewLockedError:
            write_stderr(f"Skipped review {review_directory.name}: it is open in another process.")
            continue
        details = ""
        if summary:
            root_or_status = collapse_whitespace(replace_control_characters(summary.root or summary.status))
            details = f" ({format_timestamp(summary.started)}, {root_or_status})"
        write_stderr(f"Deleted review {review_directory.name}{details}.")


def _remove_review(review_directory: Path) -> None:
    with review_store.lock_review(review_directory):
        kill_orphan_processes(compute_process_tag(review_directory))
        review_store.remove_review(review_directory)

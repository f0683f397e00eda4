"""The `publish` command: shows what a review would post to its request, asks, and posts it."""

import sys
from argparse import Namespace

from codex_review.cli.console import write_stderr, write_stdout
from codex_review.cli.review_selection import select_review
from codex_review.errors import STOPPED_EXIT_CODE, InvalidInputError
from codex_review.publishing.forge import RequestReference
from codex_review.publishing.publication import post_publication, prepare_publication
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal


def publish_review(arguments: Namespace) -> int:
    if not (arguments.yes or arguments.dry_run or (sys.stdin and sys.stdin.isatty() and sys.stdout.isatty())):
        raise InvalidInputError("No terminal to confirm on. Use --dry-run to see the comments, or --yes to post them.")
    # An unfinished review is a candidate, so that an older verdict is never published in its place.
    review_directory = select_review(arguments.id, lambda state: not state.is_plan, "publish")
    state = read_journal(review_directory / review_store.JOURNAL_FILE_NAME)[-1]
    publication = prepare_publication(state, review_directory, _get_request_reference(arguments))
    write_stdout(f"{publication.format_preview()}\n")
    if arguments.dry_run or publication.is_empty:
        return 0
    if not (arguments.yes or _ask_confirmation()):
        write_stderr("Nothing was posted.")
        return STOPPED_EXIT_CODE
    write_stdout(f"{post_publication(publication)}\n")
    return 0


def _get_request_reference(arguments: Namespace) -> RequestReference | None:
    if arguments.pr:
        return RequestReference("github", arguments.pr)
    return RequestReference("gitlab", arguments.mr) if arguments.mr else None


def _ask_confirmation() -> bool:
    write_stdout("Continue? [y/N] ")
    return sys.stdin.readline().strip().lower() in ("y", "yes")

"""Writes the records of the `codex_review` loggers to debug.log in the review directory.

A context variable selects the file, so concurrent reviews in one process have separate logs. A thread does not inherit
the variable: submit its function as `pool.submit(copy_context().run, function)`.

Log only identifiers, counts and durations, never the text of a prompt, a reply or a file.
"""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from codex_review.redaction import sanitize_diagnostic
from codex_review.text import collapse_whitespace

DEBUG_LOG_FILE_NAME = "debug.log"

_logger = logging.getLogger(__name__)
_log_path: ContextVar[Path] = ContextVar("log_path")


class _ReviewLogHandler(logging.Handler):
    """Opens the file for each record, so it has no descriptor to close and no buffer to lose in a crash."""

    def emit(self, record: logging.LogRecord) -> None:
        if log_path := _log_path.get(None):
            # A logging failure, such as a full disk, must neither fail the review nor print over the app.
            with suppress(Exception), log_path.open("a", encoding="utf-8") as log_file:
                log_file.write(collapse_whitespace(sanitize_diagnostic(self.format(record))) + "\n")


_handler = _ReviewLogHandler()
_handler.setFormatter(logging.Formatter("%(asctime)s %(process)d %(threadName)s %(name)s: %(message)s"))


@contextmanager
def enable_debug_log(review_directory: Path) -> Iterator[None]:
    """Append the current context's log records to debug.log in `review_directory`."""
    package_logger = logging.getLogger("codex_review")
    package_logger.setLevel(logging.DEBUG)
    package_logger.addHandler(_handler)  # idempotent
    with _log_path.set(review_directory / DEBUG_LOG_FILE_NAME):
        _logger.debug("worker started")
        try:
            yield
        except BaseException as error:
            # The exception's message is omitted, because it may quote a reply or a file.
            _logger.debug("worker failed: %s at %s", type(error).__name__, _format_stack(error))
            raise
        _logger.debug("worker exited")


def _format_stack(error: BaseException) -> str:
    return " > ".join(
        f"{frame.f_globals.get('__name__')}:{line_number}"
        for frame, line_number in traceback.walk_tb(error.__traceback__)
    )

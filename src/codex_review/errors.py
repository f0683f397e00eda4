"""Exceptions that end a command with an error message and an exit code."""

from collections.abc import Iterator
from contextlib import contextmanager

STOPPED_EXIT_CODE = 130
"""The exit code after the user quits or the process receives a signal."""


class ReviewError(Exception):
    """An expected failure. The message states the cause and, if one exists, the fix."""

    exit_code = 4


class InvalidInputError(ReviewError):
    exit_code = 2


class EmptyScopeError(ReviewError):
    exit_code = 5


@contextmanager
def translate_storage_errors(operation: str) -> Iterator[None]:
    """Convert an OSError to a ReviewError. `operation` completes the phrase "Cannot ...", as in "write to /path"."""
    try:
        yield
    except OSError as error:
        remedy = (
            "Fix the directory's permissions"
            if isinstance(error, PermissionError)
            else "Check that the file system is writable and has free space"
        )
        raise ReviewError(
            f"Cannot {operation}: {error.strerror or error}. {remedy}, or set XDG_STATE_HOME to another directory."
        ) from error

"""The process's streams and working directory. Results go to stdout; progress and errors go to stderr."""

import os
import sys
from pathlib import Path
from typing import TextIO

from codex_review.errors import InvalidInputError, ReviewError
from codex_review.text import replace_control_characters


def write_stderr(message: str) -> None:
    """Write `message` and a newline. Write errors are ignored, so that shutdown completes after a terminal hangup."""
    try:
        print(replace_control_characters(message), file=sys.stderr, flush=True)
    except OSError:
        _redirect_to_devnull(sys.stderr)


def write_stdout(text: str | bytes) -> None:
    """Write `text` unchanged. Raises ReviewError for any write error except a broken pipe."""
    try:
        if isinstance(text, bytes):
            sys.stdout.buffer.write(text)
        else:
            sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        _redirect_to_devnull(sys.stdout)
        if not isinstance(error, BrokenPipeError):
            raise ReviewError(f"Cannot write to standard output: {error.strerror}.") from None


def has_terminal() -> bool:
    """Return whether stdout can display the app, and stdin or stderr can provide keyboard input."""
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb" and (os.isatty(0) or os.isatty(2))


def get_current_directory() -> Path:
    try:
        return Path.cwd()
    except OSError:
        raise InvalidInputError("The current directory no longer exists.") from None


def _redirect_to_devnull(stream: TextIO) -> None:
    """Discard the buffer of `stream`. Otherwise the flush at interpreter exit fails and changes the exit code."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

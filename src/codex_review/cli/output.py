"""Implements --output and --format: validates the destination and writes the report."""

__lazy_modules__ = [
    "codex_review.debate.state",
    "codex_review.filesystem",
    "codex_review.report.json_report",
    "codex_review.report.markdown",
    "codex_review.report.sarif",
    "codex_review.report.summary_report",
    "codex_review.storage.journal",
]

import os
import shlex
from argparse import Namespace
from collections.abc import Callable, Iterable
from pathlib import Path

from codex_review.cli.console import write_stderr, write_stdout
from codex_review.debate.state import ReviewState
from codex_review.errors import InvalidInputError, ReviewError
from codex_review.filesystem import path_exists
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from codex_review.report.sarif import render_sarif_report
from codex_review.report.summary_report import render_summary_report
from codex_review.report_signatures import SIGNATURE_LENGTH, is_report
from codex_review.storage.journal import encode_journal

# The first match applies, so ".sarif.json" precedes ".json".
_FORMATS_BY_EXTENSION = {".sarif.json": "sarif", ".sarif": "sarif", ".json": "json", ".jsonl": "journal"}

# These --output values are never opened: reopening /dev/stdout truncates a file that stdout is redirected to.
_STREAM_WRITERS: dict[str | None, Callable[[str], None]] = {
    None: write_stdout,
    "-": write_stdout,
    "/dev/stdout": write_stdout,
    "/dev/fd/1": write_stdout,
    "/dev/stderr": write_stderr,
}


def validate_output_path(output: str | None, input_paths: Iterable[str] = ()) -> None:
    """Raise InvalidInputError unless `output` is writable and is a stream, a new or empty file, or an earlier report.

    Commands call this before the first model call, so that a paid review cannot fail on its destination.
    """
    if output is None or output in _STREAM_WRITERS:
        return
    path = Path(output)
    if path.is_dir():
        raise InvalidInputError(f"--output {path} is a directory. Specify a file.")
    if not (path_exists(path) or path.parent.is_dir()):
        raise InvalidInputError(f"--output {path}: the directory {path.parent} does not exist.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InvalidInputError(f"--output {path} is not writable.")
    if path.is_file():
        _validate_overwrite(path, input_paths)


def write_report(arguments: Namespace, state_history: list[ReviewState]) -> None:
    text = _render_report(arguments.format or _infer_format(arguments.output or ""), state_history)
    if write_stream := _STREAM_WRITERS.get(arguments.output):
        write_stream(text)
        return
    try:
        Path(arguments.output).write_text(text, encoding="utf-8")
    except OSError as error:
        command = f"codex-review report {state_history[-1].start.id}"
        raise ReviewError(
            f"Cannot write {arguments.output}: {error.strerror}. `{command}` prints the report."
        ) from None


def is_stdout(output: str | None) -> bool:
    return _STREAM_WRITERS.get(output) is write_stdout


def format_output_options(arguments: Namespace) -> str:
    """Return the shell-quoted --format and --output of `arguments`, for appending to a command in any directory."""
    output = arguments.output if arguments.output in _STREAM_WRITERS else str(Path(arguments.output).absolute())
    options = {"--format": arguments.format, "--output": output}
    return "".join(f" {name} {shlex.quote(value)}" for name, value in options.items() if value)


def _validate_overwrite(path: Path, input_paths: Iterable[str]) -> None:
    if any(Path(input_path).is_file() and path.samefile(input_path) for input_path in input_paths):
        raise InvalidInputError(f"--output {path} would overwrite an input file.")
    remedy = "Remove it, or specify another path."
    if not os.access(path, os.R_OK):
        raise InvalidInputError(f"--output {path} would overwrite a file that cannot be read. {remedy}")
    with path.open("rb") as file:
        prefix = file.read(SIGNATURE_LENGTH)
    if prefix and not is_report(prefix):
        raise InvalidInputError(f"--output {path} would overwrite a file that is not a report. {remedy}")


def _infer_format(output: str) -> str:
    for extension, report_format in _FORMATS_BY_EXTENSION.items():
        if output.lower().endswith(extension):
            return report_format
    return "markdown"


def _render_report(report_format: str, state_history: list[ReviewState]) -> str:
    match report_format:
        case "journal":
            return encode_journal(state_history).decode()
        case "json":
            return render_json_report(state_history[-1])
        case "sarif":
            return render_sarif_report(state_history[-1])
        case "summary":
            return render_summary_report(state_history[-1])
        case _:
            return render_markdown_report(state_history[-1])

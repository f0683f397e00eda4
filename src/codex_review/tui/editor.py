"""Opens a cited line in the user's editor."""

import os
import shlex
import signal
import subprocess
from pathlib import Path
from typing import Any

from textual.app import App, SuspendNotSupported

from codex_review.errors import InvalidInputError

_GOTO_OPTION_EDITORS = ("code", "code-insiders", "codium", "cursor", "windsurf")
_LINE_SUFFIX_EDITORS = ("hx", "helix", "subl", "zed")


def open_editor(app: App[Any], root_directory: str, path: str | None, line_number: int | None) -> None:
    """Suspend `app` while the editor runs. Errors are shown as a notification."""
    try:
        command = build_editor_command(root_directory, path, line_number)
        with app.suspend():
            error_message = _run_editor(command)
    except (InvalidInputError, SuspendNotSupported) as error:
        error_message = str(error)
    if error_message:
        app.notify(error_message, severity="warning", markup=False)


def build_editor_command(root_directory: str, path: str | None, line_number: int | None) -> list[str]:
    """Return the command that opens `path` at `line_number` in $VISUAL or $EDITOR.

    `path` comes from an agent. It is made absolute, so that the editor cannot parse it as an option.
    Raises InvalidInputError if it is not a file inside `root_directory`, or if no editor is configured.
    """
    if not path:
        raise InvalidInputError("The selection cites no file.")
    file_path = Path(root_directory, path).resolve()
    if not file_path.is_relative_to(Path(root_directory).resolve()):
        raise InvalidInputError(f"Cannot open {path}: it is outside the reviewed directory.")
    if not file_path.is_file():
        raise InvalidInputError(f"Cannot open {path}: no such file in {root_directory}.")
    editor_arguments = _get_editor_arguments()
    editor_name = Path(editor_arguments[0]).name
    line_number = max(line_number or 1, 1)
    if editor_name in _GOTO_OPTION_EDITORS:
        return [*editor_arguments, "--goto", f"{file_path}:{line_number}"]
    if editor_name in _LINE_SUFFIX_EDITORS:
        return [*editor_arguments, f"{file_path}:{line_number}"]
    return [*editor_arguments, f"+{line_number}", str(file_path)]


def _get_editor_arguments() -> list[str]:
    variable = "VISUAL" if os.environ.get("VISUAL") else "EDITOR"
    try:
        arguments = shlex.split(os.environ.get(variable, ""))
    except ValueError as error:
        raise InvalidInputError(f"Cannot parse ${variable}: {error}.") from error
    if not arguments:
        raise InvalidInputError("Set $VISUAL or $EDITOR to open files.")
    return arguments


def _run_editor(command: list[str]) -> str:
    """Run `command` until it exits. Return an error message if it cannot be started, else an empty string."""
    # Ctrl-C in the editor also sends SIGINT to this process, where it must not stop the review.
    previous_handler = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        subprocess.run(command, check=False)
    except OSError as error:
        return f"Cannot start {command[0]}: {error.strerror}."
    finally:
        signal.signal(signal.SIGINT, previous_handler)
    return ""

"""Copies text to the clipboard. Textual's own method uses OSC 52, which tmux ignores by default."""

import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from textual.app import App


class _ClipboardCommand(NamedTuple):
    required_variable: str
    """The command is tried only if this environment variable is set."""
    arguments: tuple[str, ...]
    success_message: str = "Copied to the clipboard."


_TMUX_MESSAGE = "Copied to the tmux buffer. Paste it with the prefix key and ]."
_CLIPBOARD_COMMANDS = (
    _ClipboardCommand("TMUX", ("tmux", "load-buffer", "-w", "-"), _TMUX_MESSAGE),
    _ClipboardCommand("TMUX", ("tmux", "load-buffer", "-"), _TMUX_MESSAGE),  # -w requires tmux 3.2
    _ClipboardCommand("WAYLAND_DISPLAY", ("wl-copy",)),
    _ClipboardCommand("DISPLAY", ("xclip", "-selection", "clipboard")),
    _ClipboardCommand("TERM_PROGRAM", ("pbcopy",)),
)
_COMMAND_TIMEOUT_SECONDS = 2
_FALLBACK_NOTIFICATION_SECONDS = 12


def copy_text(app: App[Any], text: str, fallback_directory: Path | None) -> None:
    """Copy `text` with the first clipboard command that succeeds, and show a notification.

    If none succeeds, send OSC 52. Its result cannot be detected, so also write `text` to a file in
    `fallback_directory`, or in the temporary directory if that is None.
    """
    for command in _CLIPBOARD_COMMANDS:
        if os.environ.get(command.required_variable) and _try_pipe_text(text, command.arguments):
            app.notify(command.success_message, markup=False)
            return
    app.copy_to_clipboard(text)
    try:
        file_descriptor, path = tempfile.mkstemp(prefix="copied-", suffix=".txt", dir=fallback_directory)
        with os.fdopen(file_descriptor, "w", encoding="utf-8") as file:
            file.write(text)
        file_message = f"Also saved to {path}"
    except OSError as error:
        file_message = f"Cannot save a copy to a file: {error.strerror}."
    message = f"Sent to the terminal's clipboard (requires OSC 52 support). {file_message}"
    app.notify(message, markup=False, timeout=_FALLBACK_NOTIFICATION_SECONDS)


def _try_pipe_text(text: str, arguments: tuple[str, ...]) -> bool:
    """Run `arguments` with `text` on stdin, and return whether it exited with code 0."""
    try:
        process = subprocess.run(
            arguments,
            input=text.encode(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=_COMMAND_TIMEOUT_SECONDS,
        )
    except OSError, subprocess.TimeoutExpired:
        return False
    return process.returncode == 0

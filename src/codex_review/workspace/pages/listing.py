"""Formats one file's diff or content as numbered lines.

Each line of content follows a line number column, so content never starts a line and cannot forge a marker or a header.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from codex_review.git.diff import NO_NEWLINE_MARKER, FileDiff

MAX_LINE_LENGTH = 1_000
"""Longer lines are wrapped, so that a page can end inside one."""
_MAX_NON_BMP_LINE_LENGTH = 900
"""OpenCode truncates a line at 2,000 UTF-16 code units, and a character outside the BMP takes two."""
_CONTINUATION_SIGN = "~"
_INVISIBLE_CHARACTER = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_REDUNDANT_HEADER_PREFIXES = ("diff --git ", "--- ", "+++ ", "rename to ")


class FileListing(NamedTuple):
    path: str
    header: str
    """One line, which is repeated on each page that has a part of the file."""
    lines: list[str]


def format_diff_listing(path: str, diff_text: str) -> FileListing:
    diff = FileDiff.parse_text(diff_text)
    notes = [line for line in diff.header_lines if not line.startswith(_REDUNDANT_HEADER_PREFIXES)]
    if not diff.hunks and any(note.startswith(("new file", "deleted file")) for note in notes):
        notes.append("empty")
    line_ending = _get_common_ending([line.text for line in diff.lines if line.has_newline])
    width = len(str(diff.lines[-1].new_position)) if diff.lines else 0
    lines = []
    for hunk in diff.hunks:
        lines.append(escape_invisible_characters(hunk.format_header()))
        for line in hunk.lines:
            lines += _wrap_line(f"{line.new_number or '':>{width}} {line.sign}", line.text.removesuffix(line_ending))
            if not line.has_newline:
                lines.append(NO_NEWLINE_MARKER)
    return FileListing(path, _format_header(path, notes), lines)


def format_file_listing(path: str, text: str, is_symlink: bool) -> FileListing:
    source_lines = text.split("\n")
    line_ending = _get_common_ending(source_lines[:-1])
    if not source_lines[-1]:
        source_lines.pop()
    width = len(str(len(source_lines)))
    lines: list[str] = []
    for number, line in enumerate(source_lines, 1):
        lines += _wrap_line(f"{number:>{width}}  ", line.removesuffix(line_ending))
    note = "the target of a symbolic link" if is_symlink else "whole file" if lines else "empty"
    return FileListing(path, _format_header(path, [note]), lines)


def escape_invisible_characters(text: str) -> str:
    """Replace control, line separator and bidi characters with their code points, as in `<U+202E>`."""
    return text if text.isprintable() else _INVISIBLE_CHARACTER.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)


def _get_common_ending(lines: Sequence[str]) -> str:
    """Return CR if all `lines` end with one. Otherwise it stays visible, since the change may be the line ending."""
    return "\r" if lines and all(line.endswith("\r") for line in lines) else ""


def _format_header(path: str, notes: Sequence[str]) -> str:
    header = escape_invisible_characters(f"=== {path} ({'; '.join(notes) or 'modified'})")
    return header if len(header) <= MAX_LINE_LENGTH else f"{header[:MAX_LINE_LENGTH]}…"


def _wrap_line(prefix: str, text: str) -> Iterator[str]:
    text = escape_invisible_characters(text)
    width = MAX_LINE_LENGTH if text.isascii() or max(text) <= "\uffff" else _MAX_NON_BMP_LINE_LENGTH
    yield prefix + text[:width]
    for offset in range(width, len(text), width):
        yield prefix[:-1] + _CONTINUATION_SIGN + text[offset : offset + width]

"""Formats changed files as a diff for `git apply`. No hunk contains a redacted line, not even as context."""

import os
import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import pairwise, takewhile
from operator import eq
from typing import NamedTuple

from codex_review.git.diff import NO_NEWLINE_MARKER
from codex_review.reproduction.edits import ChangedFile, has_placeholder, split_lines

_CONTEXT_LINE_COUNT = 3
_ESCAPED_BYTE = re.compile(rb'[^ -~]|["\\]')


class Replacement(NamedTuple):
    """Replaces the old lines with indexes from `start` up to, but excluding, `end`."""

    start: int
    end: int
    lines: tuple[bytes, ...]


def compute_replacements(file: ChangedFile) -> list[Replacement]:
    """Compare the ranges between the redacted lines, which must be the same in both versions of an existing file."""
    old_lines, new_lines = split_lines(file.old_content or b""), split_lines(file.new_content)
    if file.old_content is None:
        return [Replacement(0, 0, tuple(new_lines))] if new_lines else []
    replacements = []
    for old_range, new_range in zip(_list_plain_ranges(old_lines), _list_plain_ranges(new_lines), strict=True):
        replacements += _compare_lines(old_lines[old_range], new_lines[new_range], old_range.start)
    return replacements


def _compare_lines(old_lines: list[bytes], new_lines: list[bytes], offset: int) -> list[Replacement]:
    """Skip the common prefix and suffix, since SequenceMatcher is quadratic in a large file with one small edit."""
    start = _count_common_lines(old_lines, new_lines)
    suffix_length = _count_common_lines(old_lines[start:][::-1], new_lines[start:][::-1])
    old_lines, new_lines = (lines[start : len(lines) - suffix_length] for lines in (old_lines, new_lines))
    return [
        Replacement(offset + start + old_start, offset + start + old_end, tuple(new_lines[new_start:new_end]))
        for tag, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_lines, new_lines).get_opcodes()
        if tag != "equal"
    ]


def _count_common_lines(lines: list[bytes], other_lines: list[bytes]) -> int:
    return sum(takewhile(bool, map(eq, lines, other_lines, strict=False)))


def format_file_diff(file: ChangedFile) -> bytes:
    if file.new_content == file.old_content:
        return b""
    is_new = file.old_content is None
    output = [format_git_header(file.path), b"new file mode 100644\n" * is_new]
    if replacements := compute_replacements(file):
        old_name = b"/dev/null" if is_new else _quote_path(f"a/{file.path}")
        output.append(b"--- %s\n+++ %s\n" % (old_name, _quote_path(f"b/{file.path}")))
        output += _format_hunks(split_lines(file.old_content or b""), replacements)
    return b"".join(output)


def format_git_header(path: str) -> bytes:
    return b"diff --git %s %s\n" % (_quote_path(f"a/{path}"), _quote_path(f"b/{path}"))


def _list_plain_ranges(lines: Sequence[bytes]) -> list[slice]:
    """Return the ranges of `lines` before, between and after the redacted lines."""
    indexes = [-1, *(index for index, line in enumerate(lines) if has_placeholder(line)), len(lines)]
    return [slice(previous + 1, following) for previous, following in pairwise(indexes)]


def _format_hunks(old_lines: Sequence[bytes], replacements: Sequence[Replacement]) -> Iterator[bytes]:
    line_shift = 0
    for group in _group_replacements(old_lines, replacements):
        start, end = _get_context_range(old_lines, group[0])[0], _get_context_range(old_lines, group[-1])[1]
        body, index = [], start
        for replacement in group:
            body += _format_lines(b" ", old_lines[index : replacement.start])
            body += _format_lines(b"-", old_lines[replacement.start : replacement.end])
            body += _format_lines(b"+", replacement.lines)
            index = replacement.end
        body += _format_lines(b" ", old_lines[index:end])
        old_count, new_count = end - start, sum(not line.startswith(b"-") for line in body)
        # An empty range is numbered by the line that precedes it.
        old_start, new_start = start + (old_count > 0), start + line_shift + (new_count > 0)
        yield b"@@ -%d,%d +%d,%d @@\n" % (old_start, old_count, new_start, new_count)
        yield from body
        line_shift += new_count - old_count


def _group_replacements(old_lines: Sequence[bytes], replacements: Sequence[Replacement]) -> list[list[Replacement]]:
    """Return the replacements of each hunk. Replacements whose context ranges overlap or adjoin share one."""
    groups = [[replacements[0]]]
    for previous, replacement in pairwise(replacements):
        if _get_context_range(old_lines, replacement)[0] > _get_context_range(old_lines, previous)[1]:
            groups.append([])
        groups[-1].append(replacement)
    return groups


def _get_context_range(old_lines: Sequence[bytes], replacement: Replacement) -> tuple[int, int]:
    """Return the range of `replacement` with its context, which stops at a redacted line."""
    start, end = replacement.start, replacement.end
    while start > max(replacement.start - _CONTEXT_LINE_COUNT, 0) and not has_placeholder(old_lines[start - 1]):
        start -= 1
    while end < min(replacement.end + _CONTEXT_LINE_COUNT, len(old_lines)) and not has_placeholder(old_lines[end]):
        end += 1
    return start, end


def _format_lines(sign: bytes, lines: Sequence[bytes]) -> list[bytes]:
    return [sign + line + (b"" if line.endswith(b"\n") else f"\n{NO_NEWLINE_MARKER}\n".encode()) for line in lines]


def _quote_path(path: str) -> bytes:
    name = os.fsencode(path)
    escaped_name = _ESCAPED_BYTE.sub(lambda match: b"\\%03o" % match[0][0], name)
    return b'"%s"' % escaped_name if escaped_name != name or b" " in name else name

"""Bounded, sanitized excerpts of a file and of its diff. The input is already redacted."""

from bisect import bisect_right
from collections.abc import Sequence

from codex_review.git.diff import FileDiff, Hunk
from codex_review.redaction import sanitize_text

CONTEXT_LINE_COUNT = 12
MAX_LINE_LENGTH = 300


def format_code_excerpt(lines: Sequence[str], line_number: int) -> tuple[int, str]:
    """Return the number of the excerpt's first line, and the lines around `line_number`."""
    start_index = max(line_number - 1 - CONTEXT_LINE_COUNT, 0)
    return start_index + 1, "\n".join(map(_format_line, lines[start_index : line_number + CONTEXT_LINE_COUNT]))


def find_nearest_diff_index(diff: FileDiff, line_number: int) -> int | None:
    """Return the index in `diff.lines` nearest to new line `line_number`, if it is within CONTEXT_LINE_COUNT."""
    next_index = bisect_right(diff.lines, line_number, key=lambda line: line.new_position)
    distances = {
        index: abs(diff.lines[index].new_position - line_number)
        for index in (next_index - 1, next_index)
        if 0 <= index < len(diff.lines)
    }
    index = min(distances, key=distances.__getitem__, default=None)
    return index if index is not None and distances[index] <= CONTEXT_LINE_COUNT else None


def format_diff_excerpt(diff: FileDiff, index: int) -> str:
    """Return the lines of one hunk around `diff.lines[index]`, with a hunk header."""
    for hunk in diff.hunks:
        if index < len(hunk.lines):
            break
        index -= len(hunk.lines)
    lines = hunk.lines[max(index - CONTEXT_LINE_COUNT, 0) : index + CONTEXT_LINE_COUNT + 1]
    return "\n".join([Hunk(lines).format_header(), *(line.sign + _format_line(line.text) for line in lines)])


def _format_line(line: str) -> str:
    # The first truncation only bounds the cost. It is far enough out not to split a token in the visible part.
    line = line[: MAX_LINE_LENGTH * 20].removeprefix("\ufeff").removesuffix("\r")
    line = sanitize_text(line).replace("\n", " ")
    return line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}…"

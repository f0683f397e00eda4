"""The model and the parser of one file's unified diff. Line numbers start at 1, and indexes at 0."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile
from typing import NamedTuple, Self

NO_NEWLINE_MARKER = "\\ No newline at end of file"
_HUNK_HEADER = re.compile(r"@@ -(\d{1,12})(?:,(\d{1,12}))? \+(\d{1,12})(?:,(\d{1,12}))? @@ ?(.*)")


class DiffLine(NamedTuple):
    sign: str
    """`+` for an added line, `-` for a removed line and a space for context."""
    text: str
    """Without the sign and the line feed. A carriage return is preserved."""
    old_position: int
    """The line number in the old file. For an added line, that of the next old line."""
    new_position: int
    """The line number in the new file. For a removed line, that of the next new line."""
    has_newline: bool = True

    @property
    def old_number(self) -> int | None:
        return None if self.sign == "+" else self.old_position

    @property
    def new_number(self) -> int | None:
        return None if self.sign == "-" else self.new_position


@dataclass(frozen=True)
class Hunk:
    lines: Sequence[DiffLine]
    """Not empty. Any slice of a hunk's lines is a valid hunk, because the header is computed from them."""
    heading: str = ""
    """The enclosing declaration that git prints after the second `@@`."""

    def format_header(self) -> str:
        old_count = sum(line.sign != "+" for line in self.lines)
        new_count = sum(line.sign != "-" for line in self.lines)
        # An empty range is numbered by the line that precedes it.
        old_start = self.lines[0].old_position - (old_count == 0)
        new_start = self.lines[0].new_position - (new_count == 0)
        return f"@@ -{old_start},{old_count} +{new_start},{new_count} @@ {self.heading}".rstrip()


@dataclass(frozen=True)
class FileDiff:
    header_lines: Sequence[str]
    """The lines outside the hunks, such as `rename from` and `Binary files differ`."""
    hunks: Sequence[Hunk]

    @classmethod
    def parse_text(cls, text: str) -> Self:
        """Parse `text`. A truncated hunk or an incorrect line count in a hunk header is not an error."""
        header_lines: list[str] = []
        hunks: list[Hunk] = []
        lines: list[DiffLine] | None = None
        old_position = new_position = old_end = 0
        for raw_line in text.removesuffix("\n").split("\n"):
            sign = raw_line[:1]
            if not sign and old_position < old_end:
                sign = " "  # With diff.suppressBlankEmpty, an empty context line has no sign.
            if lines is not None and sign in (" ", "+", "-"):
                lines.append(DiffLine(sign, raw_line[1:], old_position, new_position))
                old_position += sign != "+"
                new_position += sign != "-"
            elif lines and sign == "\\":
                lines[-1] = lines[-1]._replace(has_newline=False)
            elif header := _HUNK_HEADER.match(raw_line):
                old_position = int(header[1]) + (header[2] == "0")
                new_position = int(header[3]) + (header[4] == "0")
                old_end = old_position + int(header[2] or 1)
                lines = []
                hunks.append(Hunk(lines, header[5]))
            elif raw_line:
                lines = None
                header_lines.append(raw_line)
        return cls(header_lines, [hunk for hunk in hunks if hunk.lines])

    @cached_property
    def lines(self) -> Sequence[DiffLine]:
        """The lines of all hunks."""
        return list(chain.from_iterable(hunk.lines for hunk in self.hunks))

    @cached_property
    def old_line_indexes(self) -> Sequence[int]:
        """The indexes in `lines` of the context lines and the removed lines."""
        return [index for index, line in enumerate(self.lines) if line.sign != "+"]

    def map_line(self, old_number: int) -> int | None:
        """Return the new number of line `old_number`, or None if the diff removes or modifies that line."""
        index = self._find_old_index(old_number)
        if index < 0:
            return old_number
        line = self.lines[index]
        if line.old_number == old_number:
            return line.new_number
        next_old_number = line.old_position + (line.sign != "+")
        next_new_number = line.new_position + (line.sign != "-")
        return old_number - next_old_number + next_new_number

    def map_line_or_replacement(self, old_number: int) -> int:
        """Return `map_line(old_number)`, or for a removed line the added line at the same offset in its change.

        If the change adds no line, return the number of the next line, which can be past the end of the file.
        """
        if (new_number := self.map_line(old_number)) is not None:
            return new_number
        index = self._find_old_index(old_number)
        position = self.lines[index].new_position
        first_index = bisect_left(self.lines, position, key=lambda line: line.new_position)
        following_lines = (line for line in self.lines[index:] if line.sign != "-")
        added_lines = takewhile(lambda line: line.sign == "+", following_lines)
        # Without context lines, the next added line can belong to another hunk.
        added_count = sum(line.new_position == position + offset for offset, line in enumerate(added_lines))
        return position + min(index - first_index, max(added_count - 1, 0))

    def _find_old_index(self, old_number: int) -> int:
        """Return the index of old line `old_number` in `lines`, else of the last line before it, else -1."""
        return bisect_right(self.lines, old_number, key=lambda line: line.old_position) - 1

"""Syntax highlighting of the visible segments of a file, and emphasis of the changed words."""

import re
from collections.abc import Sequence
from itertools import takewhile

from textual.content import Content

from codex_review.git.diff import DiffLine
from codex_review.tui.documents.code import highlight_lines

_MAX_LINE_LENGTH = 500
_MAX_SEGMENT_LINE_COUNT = 120
_DECLARATION_PATTERN = re.compile(r"\s{0,8}(?:(?:async|pub|export) )?(?:def|class|fn|func|function) \w+ ?[(:<\[{]")
_WORD_PATTERN = re.compile(r"\w+|\W")


class Highlighter:
    """A segment starts at a declaration, where the lexer is unlikely to be inside a string or a comment."""

    def __init__(self, path: str, lines: Sequence[DiffLine]) -> None:
        self._path, self._lines = path, lines
        self._cache: dict[int, Content] = {}

    def get_line(self, index: int) -> Content:
        lines = self._lines
        if len(lines[index].text) > _MAX_LINE_LENGTH:
            return Content(lines[index].text)
        if index not in self._cache:
            start, end = index, index + 1
            while start % _MAX_SEGMENT_LINE_COUNT and not _DECLARATION_PATTERN.match(lines[start].text):
                start -= 1
            limit = min(start - start % _MAX_SEGMENT_LINE_COUNT + _MAX_SEGMENT_LINE_COUNT, len(lines))
            while end < limit and not _DECLARATION_PATTERN.match(lines[end].text):
                end += 1
            candidates = range(start, max(start - _MAX_SEGMENT_LINE_COUNT, -1), -1)
            start = next((i for i in candidates if i == 0 or _DECLARATION_PATTERN.match(lines[i].text)), start)
            other_sign = "+" if lines[index].sign == "-" else "-"
            indexes = [i for i in range(start, end) if lines[i].sign != other_sign]
            code = "".join(f"{lines[i].text[:_MAX_LINE_LENGTH]}\n" for i in indexes)
            # The lexer can strip blank lines at either end.
            results = iter([line for line in highlight_lines(code, self._path) if line.plain.strip()])
            for i in indexes:
                text = lines[i].text
                result = next(results, None) if text[:_MAX_LINE_LENGTH].strip() else None
                self._cache.setdefault(i, result if result and result.plain == text else Content(text))
        return self._cache[index]


def _get_common_prefix(words: list[str], other_words: list[str]) -> list[str]:
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], zip(words, other_words, strict=False))]


def find_changed_range(text: str, other_text: str) -> tuple[int, int]:
    """Return the range of `text` between the words that it shares with `other_text`. Empty if they share too few."""
    if max(len(text), len(other_text)) > _MAX_LINE_LENGTH:
        return 0, 0
    words, other_words = _WORD_PATTERN.findall(text), _WORD_PATTERN.findall(other_text)
    prefix = _get_common_prefix(words, other_words)
    suffix = _get_common_prefix(words[len(prefix) :][::-1], other_words[len(prefix) :][::-1])
    start, end = sum(map(len, prefix)), len(text) - sum(map(len, suffix))
    return (start, end) if end - start < 0.7 * len(text.strip()) else (0, 0)

"""Finds a quote in source code, ignoring whitespace and the ways in which models decorate or abridge a quote."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, islice
from typing import NamedTuple

from codex_review.redaction import PLACEHOLDER_PATTERN

MAX_BLOCK_ELISION_LINE_COUNT = 200
MAX_INLINE_ELISION_LINE_COUNT = 20
MAX_MATCH_ATTEMPTS = 200
MIN_SIGNIFICANT_LENGTH = 8
"""An abridged quote with fewer characters outside keywords matches only at the cited line."""
MIN_FRAGMENT_SIGNIFICANT_LENGTH = 3
"""An abridged quote matches nowhere unless one of its fragments has this many characters outside keywords."""

_CODE_FENCE = re.compile(r"^ {0,8}`{3,}[\w+#-]*$|\A`|`\Z", re.MULTILINE)
_MARGINS = (
    r"^[+-]|^@@ .*",
    r"^-.*|^\+|^@@ .*",  # the new side of a diff
    r"^\+.*|^-|^@@ .*",  # the old side
    r"^ {0,8}(?:[\w./-]{1,200}:|L)?\d+(?: ?[:→\t|-]| )",  # a numbered listing, or the output of grep
    r"^> ?",
)
_ELLIPSIS = r"(?:\.{3,}|[…⋯⋮])"
_ELISION_LINE = re.compile(
    rf"(?:#|//|--|/\*|\{{/\*|<!--|[\[(<]) ?(?:{_ELLIPSIS}.*|.*{_ELLIPSIS}\W*|(?:snip|omitted|truncated)\W*)"
    rf"|{_ELLIPSIS}(?:[,;]| [\w ()]*{_ELLIPSIS}| \([\w ]*\))?"
)
_INLINE_ELISION = re.compile(rf"/\* ?{_ELLIPSIS} ?\*/|\[{_ELLIPSIS}\]|{_ELLIPSIS}|{PLACEHOLDER_PATTERN}")
_ANNOTATION = re.compile(r"\s(?:<--+ |←|⬅).*")
_KEYWORD = re.compile(
    r"\b(?:and|as|async|await|break|case|catch|class|const|continue|def|elif|else|end|err|except|export|false|finally"
    r"|fn|for|from|func|function|if|import|in|is|let|new|nil|none|not|null|or|pass|private|public|raise|return|self"
    r"|static|this|throw|true|try|var|void|while|with)\b",
    re.IGNORECASE,
)

# A closing delimiter is optional in each of these patterns, so that matching takes linear time.
_STRING = r"""(?P<string>"{3}(?s:.*?)(?:"{3}|\Z)|'{3}(?s:.*?)(?:'{3}|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?)"""
_DOCSTRING = r"""^[ \t]*+r?(?:"{3}(?s:.*?)(?:"{3}|\Z)|'{3}(?s:.*?)(?:'{3}|\Z))"""
_HASH_COMMENT = r"(?<!\S)#(?!\S).*"
_C_COMMENT = r"(?<!\S)//.*|(?<![\w/*])/\*(?s:.*?)(?:\*/|\Z)"
_DASH_COMMENT = r"(?<!\S)-- .*"


class Fragment(NamedTuple):
    text: str
    """Without whitespace."""
    max_line_gap: int = 0
    """The maximum number of lines between the previous fragment and this one."""


class QuoteVariant(NamedTuple):
    fragments: tuple[Fragment, ...]
    is_abridged: bool = False
    requires_cited_line: bool = False


class SearchIndex:
    """The text of `lines` without whitespace, and the offset of each line in it."""

    def __init__(self, lines: Sequence[str]) -> None:
        stripped_lines = [_remove_whitespace(line) for line in lines]
        self._text = "".join(stripped_lines)
        self._offsets = [0, *accumulate(map(len, stripped_lines))]

    def find_nearest(self, variant: QuoteVariant, cited_index: int) -> int | None:
        """Return `cited_index` if a match covers that line, else the index of the nearest match's first line."""
        offset = self._offsets[max(min(cited_index, len(self._offsets) - 2), 0)]
        spans: list[range] = []
        for is_backward in (True, False):
            starts = self._find_occurrences(variant.fragments[0].text, offset, is_backward)
            matches = (self._match_at(variant.fragments, start) for start in islice(starts, MAX_MATCH_ATTEMPTS))
            spans += islice(filter(None, matches), 1)
        if any(cited_index in span for span in spans):
            return cited_index
        if variant.requires_cited_line:
            return None
        return min((span.start for span in spans), key=lambda index: abs(index - cited_index), default=None)

    def _find_occurrences(self, text: str, offset: int, is_backward: bool) -> Iterator[int]:
        if is_backward:
            while (offset := self._text.rfind(text, 0, offset + len(text) - 1)) >= 0:
                yield offset
        else:
            while (offset := self._text.find(text, offset)) >= 0:
                yield offset
                offset += 1

    def _match_at(self, fragments: Sequence[Fragment], start: int) -> range | None:
        """Return the line indexes that `fragments` cover, given that the first one is at offset `start`."""
        end = start + len(fragments[0].text)
        for fragment in fragments[1:]:
            limit_index = min(self._get_line_index(end - 1) + fragment.max_line_gap + 2, len(self._offsets) - 1)
            offset = self._text.find(fragment.text, end, self._offsets[limit_index] + len(fragment.text) - 1)
            if offset < 0:
                return None
            end = offset + len(fragment.text)
        return range(self._get_line_index(start), self._get_line_index(end - 1) + 1)

    def _get_line_index(self, offset: int) -> int:
        return bisect_right(self._offsets, offset) - 1


class SourceText:
    """The lines of a file. `extension`, such as `.py`, selects the comment syntax."""

    def __init__(self, extension: str, lines: Sequence[str]) -> None:
        self._extension, self.lines = extension, lines

    def find_quote(self, variant: QuoteVariant, cited_index: int) -> int | None:
        """See `SearchIndex.find_nearest`. An abridged variant may omit the comments and docstrings of the source."""
        index = self._full_index.find_nearest(variant, cited_index)
        if index == cited_index or not variant.is_abridged:
            return index
        indexes = (index, self._code_index.find_nearest(variant, cited_index))
        return min((i for i in indexes if i is not None), key=lambda i: abs(i - cited_index), default=None)

    @cached_property
    def _full_index(self) -> SearchIndex:
        return SearchIndex(self.lines)

    @cached_property
    def _code_index(self) -> SearchIndex:
        return SearchIndex(_remove_comments(self._extension, "\n".join(self.lines), remove_docstrings=True).split("\n"))


@lru_cache(maxsize=16)
def build_quote_variants(extension: str, quote: str) -> Sequence[QuoteVariant]:
    """Return the interpretations of `quote` from a file with `extension`, the most literal first."""
    unfenced = _CODE_FENCE.sub("", quote.strip("\n"))
    texts = [quote, unfenced, *(re.sub(margin, "", unfenced, flags=re.MULTILINE) for margin in _MARGINS)]
    texts.append(unfenced.replace("\\n", "\n").replace("\\t", "\t").replace('\\"', '"'))
    texts = list(dict.fromkeys(texts))
    variants = [QuoteVariant((Fragment(text),)) for text in map(_remove_whitespace, texts) if text]
    for text in texts:
        blocks = _split_at_elision_lines(text)
        code_blocks = [_ANNOTATION.sub("", _remove_comments(extension, block)) for block in blocks]
        for fragments in map(_split_into_fragments, (blocks, code_blocks)):
            lengths = [len(re.sub(r"\W", "", _KEYWORD.sub("", fragment.text))) for fragment in fragments]
            if max(lengths, default=0) >= MIN_FRAGMENT_SIGNIFICANT_LENGTH:
                stripped = tuple(Fragment(_remove_whitespace(part), max_gap) for part, max_gap in fragments)
                variants.append(QuoteVariant(stripped, True, sum(lengths) < MIN_SIGNIFICANT_LENGTH))
    return list(dict.fromkeys(variants))


def _split_at_elision_lines(text: str) -> list[str]:
    blocks: list[list[str]] = [[]]
    for line in text.split("\n"):
        if len(line) < 200 and _ELISION_LINE.fullmatch(line.strip()):
            blocks.append([])
        else:
            blocks[-1].append(line)
    return ["\n".join(block) for block in blocks]


def _split_into_fragments(blocks: Sequence[str]) -> list[Fragment]:
    """Split `blocks` at inline elisions. The fragments still contain whitespace."""
    fragments = []
    for block in blocks:
        parts = _INLINE_ELISION.split(block)
        for index, part in enumerate(parts):
            # A comma beside an elision, as in `f(a, ...)`, need not be in the source.
            part = part.strip().removeprefix(",") if index else part
            part = part.strip().removesuffix(",") if index < len(parts) - 1 else part
            if _remove_whitespace(part):
                is_inline = index > 0 and not parts[index - 1].rstrip().endswith(("{", ":"))
                fragments.append(
                    Fragment(part, MAX_INLINE_ELISION_LINE_COUNT if is_inline else MAX_BLOCK_ELISION_LINE_COUNT)
                )
    return fragments


def _remove_comments(extension: str, text: str, remove_docstrings: bool = False) -> str:
    """Return `text` without comments. The line count is preserved."""
    patterns = [_STRING, _HASH_COMMENT]
    if extension not in (".py", ".pyi", ".lua"):  # In these languages `//` is an operator.
        patterns.append(_C_COMMENT)
    if extension in (".sql", ".lua", ".hs", ".elm"):
        patterns.append(_DASH_COMMENT)
    if remove_docstrings and extension in (".py", ".pyi"):
        patterns.insert(0, _DOCSTRING)
    pattern = re.compile("|".join(patterns), re.MULTILINE)
    return pattern.sub(lambda match: match["string"] or "\n" * match[0].count("\n"), text)


def _remove_whitespace(text: str) -> str:
    return "".join(text.replace("\ufeff", "").split())

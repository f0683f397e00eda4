"""Finds and marks `path:line` references. A reference is span metadata, never an action string."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from textual.content import Content, Span
from textual.style import Style

from codex_review.tui.documents.blocks import REFERENCE_META_KEY, Block

_REFERENCE_PATTERN = re.compile(
    r"(?<![\w/\\:.@+-])(?P<path>(?:(?:[\w.@+-]+|(?<=/)[\[(][\w.-]+[\])])?/){0,30}[\w.@+-]{1,200})"
    r"(?::|#L)(?P<line>[1-9][0-9]{0,7})(?:[-–:]L?[0-9]+)?(?![0-9])"
)
_FILE_NAME_PATTERN = re.compile(r"[A-Za-z].*/|file$|\.(?!(?:com|org|net|io|dev|local)$)[A-Za-z]\w*$")
"""Distinguishes a path from a host name, an IP address, a time or a ratio."""


class Reference(NamedTuple):
    path: str
    line: int


def mark_references(text: Content) -> Content:
    spans = [
        Span(*match.span(), Style(underline=True) + Style.from_meta({REFERENCE_META_KEY: (path, int(match["line"]))}))
        for match in _REFERENCE_PATTERN.finditer(text.plain)
        if _FILE_NAME_PATTERN.search(path := match["path"])
    ]
    return text.add_spans(spans) if spans else text


def list_references(blocks: Iterable[Block]) -> list[Reference]:
    """Return the distinct references that are marked in `blocks`, in document order."""
    styles = (span.style for block in blocks for span in block.text.spans)
    values = (style.meta.get(REFERENCE_META_KEY) for style in styles if isinstance(style, Style))
    return list(dict.fromkeys(Reference(*value) for value in values if value))


def resolve_path(path: str, root: str, files: Iterable[str]) -> str:
    """Return `path` relative to `root`. An abbreviated path is completed if it ends exactly one of `files`."""
    path = path.removeprefix(f"{root}/").removeprefix("./")
    matches = [file for file in files if f"/{file}".endswith(f"/{path}")]
    return matches[0] if len(matches) == 1 else path

"""Compares the tool outputs that a model received with its pages, to detect markers that arrived without the text."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from codex_review.workspace.pages.page_set import MARKER_LINE

_MAX_SEARCH_FRACTION = 0.5
"""Below this fraction of a page's text, its three markers result from a search and not from an attempt to read it."""
_TRUNCATION_NOTICE = re.compile(r"…\d+ (?:tokens|chars) truncated…")


class PageDelivery(NamedTuple):
    has_searched_markers: bool = False
    truncated_page_markers: frozenset[str] = frozenset()
    """The codes of each page that arrived only in part, which must not count as read."""


def check_page_delivery(page_directory: Path, tool_outputs: Sequence[str]) -> PageDelivery:
    """Judge all `tool_outputs` of one turn together, so that a page may be read in parts."""
    received_text = "\n".join(tool_outputs)
    # The CLI chose what a truncated output omits, so such an output is no evidence of a search.
    untruncated_text = "\n".join(output for output in tool_outputs if not _TRUNCATION_NOTICE.search(output))
    has_searched_markers, truncated_page_markers = False, set()
    for file in page_directory.glob("*.txt") if tool_outputs else ():
        page = file.read_bytes().decode()
        codes = MARKER_LINE.findall(page)
        if not any(code in received_text for code in codes):
            continue
        fraction = _compute_received_fraction(page, received_text)
        if fraction < _MAX_SEARCH_FRACTION and all(code in untruncated_text for code in codes):
            has_searched_markers = True
        elif fraction < 1:
            truncated_page_markers.update(codes)
    return PageDelivery(has_searched_markers, frozenset(truncated_page_markers))


def _compute_received_fraction(page: str, received_text: str) -> float:
    """Return the fraction of `page`'s characters, after its title, whose line is in `received_text`."""
    lines = [line.strip() for line in page.split("\n")[2:] if not MARKER_LINE.match(line)]
    missing_length = offset = 0
    for line in lines:
        for variant in (line, json.dumps(line, ensure_ascii=False)[1:-1]):  # a script can print a result as JSON
            index = received_text.find(variant, offset)
            if index >= 0 or (index := received_text.find(variant)) >= 0:
                offset = index
                break
        else:
            missing_length += len(line)
    return 1 - missing_length / max(sum(map(len, lines)), 1)

"""Lays out one file as rows: code, collapsed context, notes and findings."""

import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import NamedTuple

from rich.cells import chop_cells
from textual.content import Content

from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.git.diff import DiffLine
from codex_review.tui import labels
from codex_review.tui.documents.blocks import (
    BLANK_LINE,
    Block,
    WrappedLine,
    add_list_marker,
    create_paragraph,
    wrap_blocks,
)
from codex_review.tui.documents.finding import render_finding_summary, render_thread
from codex_review.tui.documents.markdown import parse_agent_text
from codex_review.workspace.stored_change import FileContent

CONTEXT_LINE_COUNT = 3
_MAX_SEGMENT_COUNT = 20
_REMOVED_LINE_PATTERN = re.compile(r"of a removed line(?:, formerly (\d+))?")


class Row(NamedTuple):
    indexes: tuple[int | None, ...] = ()
    """Indexes in `FileContent.lines`: one in the unified layout, the old and the new one in the split layout."""
    gap: range | None = None
    """The indexes of collapsed lines. It is empty if the omitted lines are not stored."""
    text: WrappedLine | None = None
    finding: Finding | None = None
    segment_index: int = 0
    """The position of this row among the rows of a wrapped line."""


def pair_lines(lines: Sequence[DiffLine]) -> dict[int, int]:
    """Map each removed line to the added line at the same offset in its change, and the reverse."""
    pairs: dict[int, int] = {}
    for is_context, group in groupby(range(len(lines)), lambda index: lines[index].sign == " "):
        if not is_context:
            for old_index, new_index in zip(*_split_by_sign(lines, list(group)), strict=False):
                pairs[old_index], pairs[new_index] = new_index, old_index
    return pairs


def find_line_index(lines: Sequence[DiffLine], number: int | None) -> int | None:
    return next((i for i, line in enumerate(lines) if line.new_position == number and line.sign != "-"), None)


def find_cited_index(lines: Sequence[DiffLine], finding: Finding) -> int | None:
    number = finding.citation.line
    match = _REMOVED_LINE_PATTERN.search(finding.citation.note)
    index = find_line_index(lines, number)
    if index is not None and not match:
        return index
    removed_lines = [(i, line) for i, line in enumerate(lines) if line.sign == "-"]
    old_number = int(match[1]) if match and match[1] else number if index is None else None
    candidates = [i for i, line in removed_lines if line.old_position == old_number]
    candidates += [i for i, line in reversed(removed_lines) if match and line.new_position == number]
    return candidates[0] if candidates else index


def render_finding(state: ReviewState, finding: Finding, is_collapsed: bool) -> Iterator[Block]:
    title, *details = render_finding_summary(state, finding)
    marker = labels.format_unverified_marker(finding.citation)
    prefix = Content.assemble(("▸ " if is_collapsed else "▾ ", "$muted"), labels.format_item_id(finding.id), " ")
    yield Block(Content.assemble(marker, title.text), prefix)
    yield from (Block(block.text, Content("  ")) for block in details)
    if not is_collapsed:
        if finding.why != finding.title:
            yield BLANK_LINE
            yield from add_list_marker(parse_agent_text(finding.why), "  ")
        yield from render_thread(finding)


def build_rows(
    content: FileContent,
    findings: Sequence[tuple[Finding, list[Block]]],
    expanded_indexes: Container[int],
    is_split: bool,
    text_width: int,
) -> list[Row]:
    """A finding without a line in `content` precedes the code."""
    lines = content.lines
    finding_rows: defaultdict[int | None, list[Row]] = defaultdict(list)
    for finding, blocks in findings:
        wrapped_lines = wrap_blocks(blocks, text_width)
        finding_rows[find_cited_index(lines, finding)] += [Row(text=line, finding=finding) for line in wrapped_lines]
    notes = [create_paragraph(note, "italic $muted") for note in content.notes]
    rows = [Row(text=line) for line in wrap_blocks(notes, text_width)] + finding_rows.pop(None, [])
    changed_indexes = [index for index, line in enumerate(lines) if line.sign != " "]
    offsets = range(-CONTEXT_LINE_COUNT, CONTEXT_LINE_COUNT + 1)
    visible_indexes = {i + offset for i in (*changed_indexes, *finding_rows) if i is not None for offset in offsets}
    is_whole = content.is_excerpt or not changed_indexes

    def get_kind(index: int) -> str:
        if lines[index].sign != " ":
            return "change"
        return "context" if is_whole or index in visible_indexes or index in expanded_indexes else "gap"

    for kind, group in groupby(range(len(lines)), get_kind):
        indexes = list(group)
        if kind == "gap" and len(indexes) > 1:
            rows.append(Row(gap=range(indexes[0], indexes[-1] + 1)))
            continue
        cells: list[tuple[int | None, ...]] = [(index,) * (1 + is_split) for index in indexes]
        if is_split and kind == "change":
            cells = list(zip_longest(*_split_by_sign(lines, indexes)))
        for cell in cells:
            first = next(index for index in cell if index is not None)
            if first and lines[first].new_position > lines[first - 1].new_position + 1:
                rows.append(Row(gap=range(0)))
            rows.append(Row(cell))
            for index in dict.fromkeys(cell):
                rows += finding_rows.get(index, ())
    return rows


def split_line(text: str, width: int) -> list[str]:
    """Split `text` into segments of at most `width` cells. A line that is too long to wrap remains one segment."""
    if len(text) > width * _MAX_SEGMENT_COUNT or (len(text) <= width and text.isascii()):
        return [text]
    return chop_cells(text, width) or [text]


def wrap_code_rows(rows: Sequence[Row], lines: Sequence[DiffLine], width: int) -> list[Row]:
    """Return `rows` with a continuation row for each further segment of a line."""
    wrapped_rows = []
    for row in rows:
        wrapped_rows.append(row)
        count = max((len(split_line(lines[i].text, width)) for i in row.indexes if i is not None), default=1)
        wrapped_rows += [row._replace(segment_index=index) for index in range(1, count)]
    return wrapped_rows


def _split_by_sign(lines: Sequence[DiffLine], indexes: list[int]) -> tuple[list[int], list[int]]:
    return [i for i in indexes if lines[i].sign == "-"], [i for i in indexes if lines[i].sign == "+"]

"""Lays out a table as columns, or as `header: cell` lines if the columns do not fit."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import zip_longest

from textual.content import Content

from codex_review.tui.documents.blocks import Block, render_wrapped_line, wrap_blocks

_SEPARATOR = Content.styled(" │ ", "$edge")
_MIN_WRAPPED_COLUMN_WIDTH = 14


def render_table(header: Sequence[Content], rows: Sequence[Sequence[Content]]) -> Iterator[Block]:
    """Yield a block for each row. The header is part of the first block."""
    header = [cell.stylize_before("bold") for cell in header]
    content_widths = [max(1, *(cell.cell_length for cell in column)) for column in zip(header, *rows, strict=True)]
    get_widths = cache(partial(_compute_column_widths, content_widths))

    def layout_row(index: int, width: int) -> Content:
        if not (widths := get_widths(width)):
            fields = (
                Content.assemble(name, ": " if name else "", cell)
                for name, cell in zip(header, rows[index], strict=True)
            )
            return Content("\n" if index else "") + Content("\n").join(fields)
        rule = Content.styled("─┼─".join("─" * column_width for column_width in widths), "$edge")
        header_lines = [] if index else [*_layout_cells(header, widths), rule]
        return Content("\n").join([*header_lines, *_layout_cells(rows[index], widths)])

    if not rows:
        yield Block(_SEPARATOR.join(header))
    for index, row in enumerate(rows):
        text = Content("\n").join(_SEPARATOR.join(cells) for cells in ([row] if index else [header, row]))
        yield Block(text, layout_text=partial(layout_row, index))


def _compute_column_widths(content_widths: Sequence[int], width: int) -> list[int]:
    """Shrink the widest columns until the table fits in `width`. Return [] if they would be too narrow."""
    available_width = width - _SEPARATOR.cell_length * (len(content_widths) - 1)
    for max_width in range(max(width, _MIN_WRAPPED_COLUMN_WIDTH), _MIN_WRAPPED_COLUMN_WIDTH - 1, -1):
        widths = [min(content_width, max_width) for content_width in content_widths]
        if sum(widths) <= available_width:
            return widths
    return []


def _layout_cells(cells: Sequence[Content], widths: Sequence[int]) -> Iterator[Content]:
    columns = [
        [render_wrapped_line(line, width) for line in wrap_blocks([Block(cell)], width)]
        for cell, width in zip(cells, widths, strict=True)
    ]
    for parts in zip_longest(*columns, fillvalue=Content()):
        yield _SEPARATOR.join(
            part.pad_right(width - part.cell_length) for part, width in zip(parts, widths, strict=True)
        )

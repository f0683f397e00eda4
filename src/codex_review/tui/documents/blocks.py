"""The block, which is the unit of a document, and line wrapping."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size
from textual.content import Content, Span

REFERENCE_META_KEY = "reference"
"""The key of the (path, line) tuple in the style metadata of a reference."""
_EMPTY_CONTENT = Content()
_QUOTE_BAR = "▎"


@dataclass(frozen=True)
class Block:
    """A paragraph or a line of code, before wrapping."""

    text: Content = _EMPTY_CONTENT
    first_prefix: Content = _EMPTY_CONTENT
    """The prefix of the first line."""
    continuation_prefix: Content | None = None
    """The prefix of the other lines. The default is spaces of the same width as `first_prefix`."""
    line_style: str = ""
    """A style that applies to the full width of each line."""
    has_horizontal_rule: bool = False
    """If true, a rule extends from the end of `text` to the right edge."""
    is_anchor: bool = False
    """If true, a TextView initially scrolls to this block."""
    layout_text: Callable[[int], Content] | None = None
    """If set, returns the text to display instead of `text` for a width in cells."""

    def get_continuation_prefix(self) -> Content:
        return self.continuation_prefix or Content(" " * self.first_prefix.cell_length)


class WrappedLine(NamedTuple):
    """The slice `block.text[start:end]`, which fits on one line."""

    block: Block
    start: int
    end: int


BLANK_LINE = Block()


def style_prose(text: str, style: str = "") -> Content:
    """Return untrusted `text` in `style`, without interpreting markup or Markdown."""
    text = text.strip("\n").expandtabs(4)
    return Content(text, [Span(0, len(text), style)] if style else None)


def create_paragraph(text: str, style: str = "") -> Block:
    return Block(style_prose(text, style))


def create_heading(*parts: str | tuple[str, str] | Content) -> Block:
    return Block(Content.assemble(*parts).stylize_before("bold"), has_horizontal_rule=True)


def add_list_marker(blocks: list[Block], marker: str = "• ", style: str = "$muted") -> Iterator[Block]:
    """Prefix the first line of `blocks` with `marker`, and indent the other lines."""
    indent = Content(" " * len(marker))
    for index, block in enumerate(blocks or [BLANK_LINE]):
        prefix = indent if index else Content.styled(marker, style)
        yield replace(
            block,
            first_prefix=prefix + block.first_prefix,
            continuation_prefix=indent + block.get_continuation_prefix(),
        )


def add_quote_bar(blocks: Iterable[Block], style: str) -> Iterator[Block]:
    """Prefix every line of `blocks` with a vertical bar in `style`."""
    bar = Content.styled(_QUOTE_BAR, style) + " "
    for block in blocks:
        yield replace(
            block, first_prefix=bar + block.first_prefix, continuation_prefix=bar + block.get_continuation_prefix()
        )


def to_plain_text(blocks: Iterable[Block]) -> str:
    """Return `blocks` without wrapping, styles or quote bars."""
    lines = (block.first_prefix.plain.replace(_QUOTE_BAR, " ") + block.text.plain for block in blocks)
    return "\n".join(line.rstrip() for line in lines) + "\n"


def wrap_blocks(blocks: Iterable[Block], width: int) -> Iterator[WrappedLine]:
    for block in blocks:
        text_width = max(width - block.first_prefix.cell_length, 2)
        if block.layout_text:
            block = replace(block, text=block.layout_text(text_width))
        for start, end in _find_line_ranges(block.text.plain, text_width):
            yield WrappedLine(block, start, end)


def render_wrapped_line(line: WrappedLine, width: int) -> Content:
    block, start, end = line
    prefix = block.first_prefix if start == 0 else block.get_continuation_prefix()
    text = prefix + block.text[start:end]
    if block.has_horizontal_rule and end == len(block.text):
        return Content.assemble(text, " " if text else "", ("─" * width, "$edge"))
    return text


def render_block(block: Block, width: int, max_line_count: int) -> list[Content]:
    """Wrap `block` to at most `max_line_count` lines.

    If text remains, the last line exceeds `width`, so that truncate_to_width() ends it with an ellipsis.
    """
    lines = []
    for line_number, line in enumerate(wrap_blocks([block], width), 1):
        if line_number == max_line_count:
            lines.append(render_wrapped_line(line._replace(end=line.start + width + 1), width))
            break
        lines.append(render_wrapped_line(line, width))
    return lines


def _find_line_ranges(text: str, width: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end index of each wrapped line. The cost per line is independent of `len(text)`."""
    start = 0
    while start <= len(text):
        chunk = text[start : start + width + 1].partition("\n")[0]
        if len(chunk) <= width and cell_len(chunk) <= width:
            length, separator_length = len(chunk), 1
        else:
            max_length = width if chunk.isascii() else min(len(set_cell_size(chunk, width).rstrip(" ")), width) or 1
            indent_length = len(chunk) - len(chunk.lstrip(" "))
            space_index = chunk.rfind(" ", indent_length, max_length + 1)
            length, separator_length = (space_index, 1) if space_index > 0 else (max_length, 0)
        yield start, start + length
        start += length + separator_length

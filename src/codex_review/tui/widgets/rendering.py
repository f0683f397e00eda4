"""Truncation, alignment and rendering of a single line of styled text."""

import re

from rich.segment import Segment
from textual.content import Content
from textual.strip import Strip
from textual.widget import Widget

_WHITESPACE_REPLACEMENTS = str.maketrans("\n\t", "↵ ")
_EMOJI_MODIFIER_PATTERN = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]|\u200d[\u2190-\u2bff\U0001f000-\U0001faff]")
"""Variation selectors, skin tones and joined emoji. Their width varies by terminal, which misaligns the borders."""


def render_strip(widget: Widget, line: Content, width: int, line_style: str = "") -> Strip:
    """Render `line` in the style of `widget` plus `line_style`, padded or cropped to `width` cells."""
    parse_style = widget.app.stylesheet.parse_style
    base_style = widget.visual_style + parse_style(line_style) if line_style else widget.visual_style
    if not line:
        return Strip.blank(width, base_style.rich_style)
    segments = [
        Segment(_EMOJI_MODIFIER_PATTERN.sub("", text.translate(_WHITESPACE_REPLACEMENTS)), style.rich_style)
        for text, style in line.render(base_style, end="", parse_style=parse_style)
    ]
    return Strip(segments).adjust_cell_length(width, base_style.rich_style)


def truncate_to_width(line: Content, width: int) -> Content:
    # The slice bounds the cost of measuring a very long line.
    return line[: 2 * width + 2].truncate(max(width, 0), ellipsis=True)


def justify_line(left: Content, right: Content, width: int) -> Content:
    """Align `left` and `right` to the edges of `width` cells, truncating `left`. Omit `right` if it does not fit."""
    left_width = width - right.cell_length
    if left_width <= 1:
        return truncate_to_width(left, width)
    return truncate_to_width(left, left_width - 1).truncate(left_width, pad=True) + right

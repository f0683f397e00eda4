"""Renders inline Markdown as styled text."""

__lazy_modules__ = ["codex_review.markdown_parser"]

from collections.abc import Iterable

from textual.content import Content, Span

from codex_review.markdown_parser import InlineToken, parse_inline

MAX_PARSED_LENGTH = 50_000
"""A longer text is displayed as its source, because parsing it would delay key events."""


def render_inline_text(text: str, style: str = "") -> Content:
    """Render the inline Markdown of an agent's `text`, such as a title, on top of `style`."""
    text = text.strip("\n")
    content = render_inline_tokens(parse_inline(text)) if len(text) <= MAX_PARSED_LENGTH else Content(text)
    return content.stylize_before(style) if style else content


def render_inline_tokens(tokens: Iterable[InlineToken]) -> Content:
    parts, spans, open_offsets, offset = [], [], [], 0
    for token in tokens:
        if token.type == "open":
            open_offsets.append(offset)
        elif token.type == "close":
            spans.append(Span(open_offsets.pop(), offset, "bold" if len(token.text) == 2 else "italic"))
        else:
            parts.append(text := token.text.expandtabs(4))
            if token.type == "code":
                spans.append(Span(offset, offset + len(text), "$literal"))
            offset += len(text)
    return Content("".join(parts), spans)

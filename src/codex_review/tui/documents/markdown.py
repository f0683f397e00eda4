"""Renders Markdown as blocks. Textual's Markdown widget takes several seconds for a long text."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from textual.content import Content

from codex_review.markdown_parser import InlineToken, get_table_rows, parse_blocks
from codex_review.tui.documents.blocks import (
    BLANK_LINE,
    Block,
    add_list_marker,
    add_quote_bar,
    create_heading,
    create_paragraph,
)
from codex_review.tui.documents.code import render_code_block
from codex_review.tui.documents.inline import MAX_PARSED_LENGTH, render_inline_text, render_inline_tokens
from codex_review.tui.documents.references import mark_references
from codex_review.tui.documents.table import render_table

_SEVERITY_COLORS = {"Critical": "$error", "Major": "$warning"}
_LANGUAGE_EXTENSIONS = {
    "python": "py", "javascript": "js", "typescript": "ts", "rust": "rs", "ruby": "rb", "golang": "go",
    "shell": "sh", "csharp": "cs", "kotlin": "kt",
}  # fmt: skip
_CHUNK_PATTERN = re.compile(r"(`{3,})[^`\n]*\n.*?\n\1$|\S.*?(?=\n\n\S|\Z)", re.DOTALL | re.MULTILINE)
"""A fenced code block, or the text up to the next unindented paragraph. A report's chunks parse independently."""
_REPORT_BLOCK_PARSER = MarkdownIt("commonmark").enable("table").disable("inline")
_REPORT_INLINE_PARSER = MarkdownIt("commonmark")


def parse_agent_text(text: str) -> list[Block]:
    """Render an agent's Markdown, with its `path:line` references marked."""
    return list(_render_agent_text(text)) if len(text) <= MAX_PARSED_LENGTH else [create_paragraph(text)]


def render_markdown(text: str) -> Iterator[Block]:
    """Parse the report `text` one chunk at a time, so that the first blocks of a long report are available at once."""
    renderer = _Renderer(_render_report_inline, is_report=True)
    for chunk in _CHUNK_PATTERN.finditer(text):
        blocks = list(renderer.render_children(SyntaxTreeNode(_REPORT_BLOCK_PARSER.parse(chunk[0]))))
        if blocks and chunk.start():
            yield BLANK_LINE
        yield from blocks


@lru_cache(maxsize=512)
def _render_agent_text(text: str) -> tuple[Block, ...]:
    renderer = _Renderer(lambda source: mark_references(render_inline_text(source)), is_report=False)
    return tuple(renderer.render_children(parse_blocks(text)))


def _render_report_inline(source: str) -> Content:
    """A report is standard Markdown, in which backslash escapes and entities apply."""
    tokens = []
    for token in _REPORT_INLINE_PARSER.parseInline(source)[0].children or ():
        if token.tag in ("em", "strong"):
            tokens.append(InlineToken("open" if token.nesting > 0 else "close", token.markup))
        else:
            text = "\n" if token.tag == "br" else token.content
            tokens.append(InlineToken("code" if token.type == "code_inline" else "text", text))
    return render_inline_tokens(tokens)


@dataclass(frozen=True)
class _Renderer:
    render_inline: Callable[[str], Content]
    is_report: bool
    """If false, a heading is only bold, so that it differs from the headings of the app."""

    def render_children(self, parent: SyntaxTreeNode) -> Iterator[Block]:
        # The only HTML in a report is the <details> element around the discussion log.
        nodes = [node for node in parent.children if node.type != "html_block"]
        for index, node in enumerate(nodes):
            # markdown-it sets `hidden` on the paragraphs of a tight list.
            if index and not nodes[index - 1].hidden:
                yield BLANK_LINE
            yield from self._render_block(node)

    def _render_block(self, node: SyntaxTreeNode) -> Iterator[Block]:
        match node.type:
            case "heading":
                yield self._render_heading(node.tag, self.render_inline(node.children[0].content))
            case "fence" | "code_block":
                language = node.info.lower()
                yield from render_code_block(node.content, f"file.{_LANGUAGE_EXTENSIONS.get(language, language)}")
            case "blockquote":
                yield from add_quote_bar(list(self.render_children(node)) or [BLANK_LINE], "$edge")
            case "bullet_list" | "ordered_list":
                yield from self._render_list(node)
            case "table":
                header, *rows = ([self.render_inline(cell) for cell in row] for row in get_table_rows(node))
                yield from render_table(header, rows)
            case "hr":
                yield Block(has_horizontal_rule=True)
            case _:
                yield Block(self.render_inline(node.children[0].content))

    def _render_heading(self, tag: str, text: Content) -> Block:
        if not self.is_report:
            return Block(text.stylize_before("bold"))
        if tag <= "h3":
            return create_heading(text.stylize_before("$primary" if tag == "h3" else ""))
        return Block(text.stylize_before(f"bold {_SEVERITY_COLORS.get(text.plain, '$literal')}"))

    def _render_list(self, node: SyntaxTreeNode) -> Iterator[Block]:
        children = (child for item in node.children for child in item.children)
        is_loose = any(child.type == "paragraph" and not child.hidden for child in children)
        for index, item in enumerate(node.children):
            if is_loose and index:
                yield BLANK_LINE
            # "+" is kept, because it may be the sign of an unfenced diff line.
            yield from add_list_marker(
                list(self.render_children(item)), "• " if item.markup in "-*" else f"{item.info}{item.markup} "
            )

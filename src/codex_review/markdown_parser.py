"""Parses an agent's Markdown for the screen and for reports.

The dialect is CommonMark with tables, without the syntax that would consume characters of unquoted code. HTML,
autolinks, entities, backslash escapes, images and link references are text, as are the delimiters in `a*b*c`.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.rules_block.table import escapedSplit, getLine
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

_MAX_NESTING_LEVEL = 18
"""markdown-it discards the content of blocks at level 20."""
_INLINE_MARKUP_PATTERN = re.compile(r"[*`]|(?<![^\W_])_|\]\(")
_LINK_PATTERN = re.compile(r"(?<![A-Za-z0-9_\])!])\[[^\[\]\n]{1,300}\]\((?=[^)]{0,999}[/.:])[^\s()\\]{1,999}\)")
"""A link to a URL or a path. It does not match `handlers[index](event)`."""
_LANGUAGE_PATTERN = re.compile(r"[\w+#.-]*")
_OPERAND_END_PATTERN = re.compile(r"[A-Za-z0-9\\)\]]")
_OPERAND_START_PATTERN = re.compile(r"[A-Za-z0-9\\]")


class InlineToken(NamedTuple):
    type: Literal["text", "code", "open", "close"]
    text: str
    """For "open" and "close", the delimiter: one character for emphasis, two for strong emphasis."""


def parse_blocks(text: str) -> SyntaxTreeNode:
    """Return the block tree of `text`. Pass the `content` of its inline nodes to parse_inline()."""
    tokens = _BLOCK_PARSER.parse(text)
    if any(token.level > _MAX_NESTING_LEVEL for token in tokens):
        return SyntaxTreeNode([Token("fence", "code", 0, content=text)])
    for token in tokens:
        if token.type == "fence":
            token.info = token.info.strip()
            if not _LANGUAGE_PATTERN.fullmatch(token.info):
                token.content, token.info = f"{token.info}\n{token.content}", ""
    return SyntaxTreeNode(tokens)


@lru_cache(maxsize=1024)
def parse_inline(text: str) -> tuple[InlineToken, ...]:
    """Return the tokens of `text`. A link becomes its label followed by its target, so that no target is hidden."""
    if not _INLINE_MARKUP_PATTERN.search(text):
        return (InlineToken("text", text),)
    tokens = list(_flatten_links(_INLINE_PARSER.parseInline(text)[0].children or []))
    _restore_code_delimiters(tokens)
    merged_tokens: list[InlineToken] = []
    for token in tokens:
        if merged_tokens and token.type == merged_tokens[-1].type == "text":
            token = InlineToken("text", merged_tokens.pop().text + token.text)
        merged_tokens.append(token)
    return tuple(merged_tokens)


def get_table_rows(table: SyntaxTreeNode) -> list[list[str]]:
    """Return the inline source of each cell. The first row is the header."""
    return [[cell.children[0].content for cell in row.children] for part in table.children for row in part.children]


def _flatten_links(tokens: list[Token]) -> Iterator[InlineToken]:
    remaining_tokens = iter(tokens)
    for token in remaining_tokens:
        if token.type == "link_open":
            label_tokens = []
            while (label_token := next(remaining_tokens)).type != "link_close":
                label_tokens.append(label_token)
            target = " ".join(map(str, token.attrs.values()))
            if "".join(label_token.content for label_token in label_tokens) in target:
                yield InlineToken("text", target)
            else:
                yield from (*_flatten_links(label_tokens), InlineToken("text", f" ({target})"))
        elif token.nesting:
            yield InlineToken("open" if token.nesting > 0 else "close", token.markup)
        elif token.content:
            yield InlineToken("code" if token.type == "code_inline" else "text", token.content)


def _restore_code_delimiters(tokens: list[InlineToken]) -> None:
    """Convert each pair of emphasis delimiters that is part of code, or is nested over 3 levels, to text."""
    open_indexes = []
    for index, token in enumerate(tokens):
        if token.type == "open":
            open_indexes.append(index)
        elif token.type == "close":
            start = open_indexes.pop()
            if len(open_indexes) > 2 or not _is_emphasis(tokens, start, index):
                tokens[start] = tokens[index] = InlineToken("text", token.text)


def _is_emphasis(tokens: list[InlineToken], start: int, end: int) -> bool:
    delimiter = tokens[start].text
    before = tokens[start - 1].text[-1:] if start and tokens[start - 1].type == "text" else ""
    after = tokens[end + 1].text[:2] if end + 1 < len(tokens) and tokens[end + 1].type == "text" else ""
    content = "".join("code" if token.type == "code" else token.text for token in tokens[start + 1 : end])
    is_operator = _OPERAND_END_PATTERN.match(before) or _OPERAND_START_PATTERN.match(after)
    is_glob = content.startswith(("/", "\\", ".", ",")) or content.endswith(("/", "\\"))
    is_pointer = content.count("(") != content.count(")") or content.count("<") > content.count(">") + content.count(
        "< "
    )
    if delimiter == "**":
        return not (is_operator or content.startswith(("/", "\\")))
    is_identifier = delimiter == "__" or (delimiter == "_" and ("_" in content or before in (".", "/")))
    return not (is_operator or is_glob or is_pointer or is_identifier)


def _parse_link(state: rules_inline.StateInline, silent: bool) -> bool:
    return bool(_LINK_PATTERN.match(state.src, state.pos)) and rules_inline.link(state, silent)


def _parse_table(state: rules_block.StateBlock, start_line: int, end_line: int, silent: bool) -> bool:
    """Parse a table, and append the excess cells of a row, which markdown-it discards, to its last cell."""
    first_index = len(state.tokens)
    if not rules_block.table(state, start_line, end_line, silent):
        return False
    row_source = ""
    cell_tokens: list[Token] = []
    for token in state.tokens[first_index:]:
        if token.type == "tr_open" and token.map:
            row_source, cell_tokens = getLine(state, token.map[0]).strip().removeprefix("|"), []
        elif token.type == "inline":
            cell_tokens.append(token)
        elif token.type == "tr_close":
            remaining_cells = escapedSplit(row_source)[len(cell_tokens) - 1 :]
            if "".join(remaining_cells[1:]).strip():
                cell_tokens[-1].content = "|".join(remaining_cells).removesuffix("|").strip()
    return True


class _InlineParser(MarkdownIt):
    """Link targets are only displayed, so they are neither percent-encoded nor filtered."""

    def normalizeLink(self, url: str) -> str:
        return url

    def validateLink(self, url: str) -> bool:
        return True


_BLOCK_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["reference", "inline"])
_BLOCK_PARSER.block.ruler.at("table", _parse_table, {"alt": ["paragraph"]})
_INLINE_PARSER = _InlineParser("zero").enable(["backticks", "emphasis", "link"])
_INLINE_PARSER.inline.ruler.at("link", _parse_link)

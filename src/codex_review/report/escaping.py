"""Renders untrusted Markdown as safe Markdown.

The output is generated from the parsed text, so it has only the markup that this module writes: emphasis, code,
lists, quotes, tables, rules, and links that display their URL.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import PurePosixPath

from markdown_it.tree import SyntaxTreeNode

from codex_review.markdown_parser import InlineToken, get_table_rows, parse_blocks, parse_inline
from codex_review.text import collapse_whitespace

_URL_OR_REFERENCE_PATTERN = re.compile(
    r"(?<![A-Za-z0-9])(?:(https?://[\w.~:/?#@!$&+,;=%-]*[\w/=#-])"
    r"|(@[\w./@-]*[\w-]|(?:[A-Za-z0-9][\w./-]{0,100})?(?<!&)#\d+\b|(?i:GH)-\d+\b))",
    re.ASCII,
)
_ISSUE_URL_PATTERN = re.compile(r"https?://.*/(?:issues|work_items)/\d")
_INLINE_MARKUP_PATTERN = re.compile(
    r"[\\*\[\]<#|~$]|&(?=#|\w+;)|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.IGNORECASE
)
"""Includes the start of a bare URL, because GitHub would extend its link over a following backslash or backtick."""
_LINE_START_PATTERN = re.compile(r"^(?:(?=[>/:=+-])|\d+(?=[.)](?:\s|$)))")
"""Ends before a character that would start a block, a setext underline or a GitLab quick action."""
_QUICK_ACTION_PATTERN = re.compile(r"^/\w+(?!\S)", re.MULTILINE)
_EXECUTED_LANGUAGE_PATTERN = re.compile("suggestion|mermaid|math|plantuml|kroki|glql|geojson|topojson|stl", re.I)
"""GitHub or GitLab replaces a code block in these languages with a diagram, a query result or a commit button."""


def escape_inline(text: str) -> str:
    """Render the inline Markdown of `text` as a single line, for use in a heading or inside another line."""
    return _format_inline(parse_inline(collapse_whitespace(text)))


def escape_cell(text: str) -> str:
    """Render the inline Markdown of `text` as the content of a table cell."""
    return _format_cell(collapse_whitespace(text))


def escape_block(text: str, prefix: str = "") -> str:
    """Render the Markdown of `text`, and start each line with `prefix`."""
    return prefix_lines(_format_children(parse_blocks(text), is_nested=bool(prefix)), prefix)


def format_code_span(text: str) -> str:
    text = re.sub("[\r\n]", " ", text)
    delimiter = "`" * (_get_max_backtick_run(text) + 1)
    padding = " " if "`" in text else ""
    return f"{delimiter}{padding}{text}{padding}{delimiter}" if text.strip() else ""


def format_code_block(text: str, language: str = "") -> str:
    """Fence `text`. If a line resembles a GitLab quick action, indent the block by a space, which Markdown removes."""
    block = format_verbatim_block(text, language)
    return prefix_lines(block, " ") if has_quick_action(text) else block


def format_verbatim_block(text: str, language: str = "") -> str:
    """Fence `text` without changing its lines."""
    fence = get_fence(text)
    language = "" if _EXECUTED_LANGUAGE_PATTERN.fullmatch(language) else language
    return f"{fence}{language}\n{text.strip('\n')}\n{fence}"


def has_quick_action(text: str) -> bool:
    return bool(_QUICK_ACTION_PATTERN.search(text))


def get_fence(text: str) -> str:
    """Return a code fence that no line of `text` can close."""
    return "`" * max(3, _get_max_backtick_run(text) + 1)


def get_fence_language(path: str) -> str:
    """Return the extension of `path`, or "" if it is not valid as the language of a code block."""
    extension = PurePosixPath(path).suffix[1:]
    return extension if extension.isalnum() else ""


def prefix_lines(text: str, prefix: str) -> str:
    return "\n".join(prefix + line if line else prefix.rstrip() for line in text.split("\n"))


def _format_children(parent: SyntaxTreeNode, is_nested: bool = True) -> str:
    parts: list[str] = []
    is_after_tight_paragraph = False
    for node in parent.children:
        if text := _format_block(node, is_nested):
            parts += ["\n" if is_after_tight_paragraph and node.type == "bullet_list" else "\n\n", text]
            is_after_tight_paragraph = node.type == "paragraph" and node.hidden
    return "".join(parts[1:])


def _format_block(node: SyntaxTreeNode, is_nested: bool) -> str:
    match node.type:
        case "fence" | "code_block":
            return (format_verbatim_block if is_nested else format_code_block)(node.content, node.info)
        case "blockquote":
            return prefix_lines(_format_children(node), "> ")
        case "bullet_list" | "ordered_list":
            return "\n".join(map(_format_list_item, node.children))
        case "table":
            header, *rows = ([_format_cell(cell) for cell in row] for row in get_table_rows(node))
            return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))
        case "hr":
            return "___"  # "---" could be a setext underline
        case "heading":
            tokens = parse_inline(collapse_whitespace(node.children[0].content))
            text = _format_inline(token for token in tokens if token.type in ("text", "code"))
            return text and f"**{text}**"
        case _:
            return _format_inline(parse_inline(node.children[0].content))


def _format_list_item(item: SyntaxTreeNode) -> str:
    marker = f"{item.info}{item.markup} "
    # An empty "-" item below a paragraph would be a setext underline.
    return marker + prefix_lines(_format_children(item) or "&nbsp;", " " * len(marker))[len(marker) :]


def _format_cell(source: str) -> str:
    """A pipe ends a table cell even inside a code span, unless it is escaped."""
    return _format_inline(
        InlineToken("code", token.text.replace("|", "\\|")) if token.type == "code" else token
        for token in parse_inline(source)
    )


def _format_inline(tokens: Iterable[InlineToken]) -> str:
    """Adjacent code spans are merged, because Markdown would parse their delimiters as one run of backticks."""
    parts = []
    for is_code, group in groupby(_split_fragments(tokens), key=lambda fragment: fragment[0]):
        text = "".join(fragment for _, fragment in group)
        parts.append(format_code_span(text) if is_code else text)
    lines = filter(None, map(str.strip, "".join(parts).split("\n")))
    return "\n".join(_LINE_START_PATTERN.sub(r"\g<0>\\", line) for line in lines)


def _split_fragments(tokens: Iterable[InlineToken]) -> Iterator[tuple[bool, str]]:
    """Yield (True, code) or (False, Markdown). A mention or issue reference is code, so that a forge ignores it."""
    for token in tokens:
        if token.type == "code" and not token.text.strip():
            yield False, " "
        elif token.type != "text":
            yield token.type == "code", token.text
        else:
            # split() returns the text before a match, then the URL group, then the reference group.
            for index, part in enumerate(_URL_OR_REFERENCE_PATTERN.split(token.text)):
                if not part:
                    continue
                if index % 3 == 0:
                    yield False, _escape_markup(part)
                elif index % 3 == 1 and not _ISSUE_URL_PATTERN.match(part):
                    yield False, f"<{part}>"
                else:
                    yield True, part


def _escape_markup(text: str) -> str:
    return _INLINE_MARKUP_PATTERN.sub(r"\\\g<0>", text).replace("`", "&#96;")


def _get_max_backtick_run(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)

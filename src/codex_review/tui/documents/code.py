"""Renders code and diffs with syntax highlighting."""

__lazy_modules__ = ["codex_review.debate.scope"]

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import ClassVar

from pygments.lexers import find_lexer_class_by_name, get_all_lexers  # type: ignore[import-untyped]
from textual.content import Content
from textual.highlight import HighlightTheme, Token, TokenType, highlight  # type: ignore[attr-defined]

from codex_review.debate.scope import Citation
from codex_review.git.diff import FileDiff
from codex_review.text import replace_control_characters
from codex_review.tui import labels
from codex_review.tui.documents.blocks import BLANK_LINE, Block, create_paragraph

DIFF_STYLES = {"+": ("$success", "on $added"), "-": ("$error", "on $removed")}
"""The text style and the line style for each diff sign."""
_MAX_HIGHLIGHTED_LENGTH = 8000
_FILE_HEADER_PATTERN = re.compile(
    r'^diff --git .* "?b/(.*?)"?$\n?(?:new file .*\n)?(?:--- (?:"?a/.*|/dev/null)\n\+\+\+ .*\n)?', re.MULTILINE
)
_OCTAL_ESCAPE_PATTERN = re.compile(rb"\\([0-3][0-7]{2})")


class _SyntaxTheme(HighlightTheme):
    STYLES: ClassVar[dict[TokenType, str]] = {  # type: ignore[misc]
        Token.Comment: "italic $muted",
        Token.Keyword: "$primary",
        Token.Operator.Word: "$primary",
        Token.Literal.String: "$string",
        Token.Literal.Number: "$number",
        Token.Keyword.Constant: "$number",
        Token.Name.Builtin: "$literal",
        Token.Name.Tag: "$literal",
        Token.Name.Decorator: "$number",
        Token.Name.Function: "bold $literal",
        Token.Name.Class: "bold $literal",
    }


def render_cited_code(citation: Citation, quote: str | None, prefer_diff: bool = False) -> Iterator[Block]:
    """Render the code or diff excerpt of `citation`. If it has neither, render `quote` or the location."""
    if citation.note:
        yield create_paragraph(citation.note, "italic $warning" if citation.state == "unverified" else "italic $muted")
    if citation.diff and (prefer_diff or not citation.code):
        yield from _render_diff(citation.diff, citation.path, citation.line)
    elif citation.code:
        yield from _render_code_excerpt(citation)
    elif quote:
        yield BLANK_LINE
        yield create_paragraph("The agent's quote:", "$muted")
        yield from render_code_block(quote, citation.path)
    else:
        yield create_paragraph(labels.format_location(citation) or "No code is cited.", "italic $muted")


def render_code_block(code: str, path: str | None) -> Iterator[Block]:
    """Render `code` without line numbers. The file name in `path` determines the language."""
    for line in highlight_lines(code, path):
        yield Block(line, Content(" "), Content.styled("↪", "$faint"), line_style="on $selected")


def render_patch(patch: str) -> Iterator[Block]:
    """Render a unified diff of any number of files. The lines of a file without hunk headers have no numbers."""
    _, *parts = _FILE_HEADER_PATTERN.split(patch)
    for path, body in zip(map(_unquote_path, parts[::2]), parts[1::2], strict=True):
        yield create_paragraph(path, "$muted")
        if body.startswith("@@"):
            yield from _render_diff(body, path, None)
        else:
            yield from (
                _create_numbered_line(Content(line[1:]), None, 0, None, line[:1])
                for line in body.expandtabs(4).splitlines()
            )


def _unquote_path(path: str) -> str:
    path_bytes = _OCTAL_ESCAPE_PATTERN.sub(lambda match: bytes([int(match[1], 8)]), path.encode())
    return replace_control_characters(path_bytes.decode(errors="replace"))


def _render_code_excerpt(citation: Citation) -> Iterator[Block]:
    lines = highlight_lines(citation.code, citation.path)
    number_width = len(str(citation.first_line + len(lines)))
    for line_number, line in enumerate(lines, citation.first_line):
        yield _create_numbered_line(line, line_number, number_width, citation.line)


def _render_diff(diff_text: str, path: str | None, cited_line_number: int | None) -> Iterator[Block]:
    diff = FileDiff.parse_text(diff_text)
    number_width = len(str(max((line.new_position for line in diff.lines), default=0)))
    for header_line in diff.header_lines:
        yield create_paragraph(header_line, "$faint")
    for hunk in diff.hunks:
        yield create_paragraph(hunk.format_header(), "$faint")
        texts = highlight_lines("".join(f"{line.text}\n" for line in hunk.lines), path)
        for line, text in zip(hunk.lines, texts, strict=False):
            yield _create_numbered_line(text, line.new_number, number_width, cited_line_number, line.sign)


def _create_numbered_line(
    text: Content, line_number: int | None, number_width: int, cited_line_number: int | None, sign: str = ""
) -> Block:
    """`line_number` is None for a removed line, and `sign` is empty outside a diff."""
    is_cited = line_number is not None and line_number == cited_line_number
    sign_style, line_style = DIFF_STYLES.get(sign, ("", ""))
    gutter = Content.assemble(
        ("→" if is_cited else " ", "bold $warning"),
        (f"{line_number or '':>{number_width}} ", "bold $warning" if is_cited else "$faint"),
        (sign, sign_style),
        " ",
    )
    continuation_prefix = Content.styled("↪ ".rjust(gutter.cell_length), "$faint")
    return Block(text, gutter, continuation_prefix, "on $cursor" if is_cited else line_style, is_anchor=is_cited)


@lru_cache(maxsize=64)
def highlight_lines(code: str, path: str | None) -> list[Content]:
    code = code.expandtabs(4).removesuffix("\n")
    file_path = PurePosixPath(path or "")
    language = _detect_language(f"*{file_path.suffix}" if file_path.suffix else file_path.name)
    if not language or len(code) > _MAX_HIGHLIGHTED_LENGTH:
        return [Content(line) for line in code.split("\n")]
    highlighted = highlight(code, language=language, theme=_SyntaxTheme)
    # highlight() adds a "$text" span over the whole code, which would override the theme's foreground color.
    spans = [span for span in highlighted.spans if span.style != "$text"]
    return Content(highlighted.plain, spans).split("\n", allow_blank=True)


@lru_cache(maxsize=256)
def _detect_language(file_pattern: str) -> str | None:
    """Pygments' lookup by file name compiles every lexer's patterns, which takes longer than a frame."""
    lexers = get_all_lexers(plugins=False)
    languages = [str(aliases[0]) for _, aliases, patterns, _ in lexers if aliases and file_pattern in patterns]
    # Of equal priorities, the shortest name is the plain language: sql, not sql+jinja.
    return min(languages, key=lambda name: (-find_lexer_class_by_name(name).priority, len(name)), default=None)

"""Checks both renderers of agents' Markdown. The report output is parsed again with an independent configuration."""

import re

from markdown_it import MarkdownIt

from codex_review.report.escaping import escape_block, escape_inline
from codex_review.tui.documents.blocks import render_wrapped_line, to_plain_text, wrap_blocks
from codex_review.tui.documents.markdown import parse_agent_text

PARSER = MarkdownIt("commonmark", {"maxNesting": 100}).enable(["table", "strikethrough"])
FRAGMENTS = [
    "\n", "\n", "\n\n", " ", " ", "    ", "\t", "`", "``", "```", "````py", "~~~", "# ", "---", "===", "- ", "* ", "+ ",
    "1. ", "2) ", "> ", ">>>", "</details>", "<img src=x>", "<!--", "![a](http://x/y.png)", "[b]: http://x", "[b]",
    "[label](http://x/y)", "@someone", "@org/team", "\\", "|", "*", "**", "_", "__", "&#64;", "word", "支付", "\xa0",
    "/merge", "\n/close\n", "a | b\n-|-\n", "\n| c | d | e |", ":-:", "http://x/", "www.",
    "a.py:12", "[@click=app.quit]",
]  # fmt: skip


def list_tokens(markdown):
    return [child for token in PARSER.parse(markdown) for child in (token, *(token.children or ()))]


def get_report_text(markdown):
    """Return the text that a reader of the rendered `markdown` sees."""
    visible_types = ("text", "code_inline", "fence", "code_block")
    return "".join(token.content for token in list_tokens(markdown) if token.type in visible_types)


def get_screen_text(text):
    return to_plain_text(parse_agent_text(text)).rstrip("\n")


def assert_safe(markdown):
    environment = {}
    PARSER.parse(markdown, environment)
    assert not environment.get("references")
    assert not re.search(r"^/[a-z_]+(?!\S)", markdown, re.MULTILINE)
    is_in_link = False
    for token in list_tokens(markdown):
        assert token.type not in ("heading_open", "image", "html_block", "html_inline")
        if token.tag == "a":
            assert token.markup == "autolink"
            is_in_link = token.nesting > 0
        elif token.type == "text" and not is_in_link:
            assert not re.search(r"(?<![A-Za-z0-9])@[A-Za-z0-9]", token.content)


def assert_contained(markdown, closing_type):
    """Assert that `markdown` is one container, and that a paragraph after it is outside of it."""
    tokens = [token for token in PARSER.parse(f"{markdown}\n\nend") if token.level == 0]
    assert [token.type for token in tokens[1:]] == [closing_type, "paragraph_open", "paragraph_close"]


def assert_letters_preserved(text, rendered_text):
    """The language of a code block and the label of a link that repeats its target are not displayed."""
    text = re.sub(r"(```|~~~)\s*[\w+#.-]+|\[[^\[\]]*\]\(", "", text)
    remaining_letters = iter(rendered_text)
    assert all(letter in remaining_letters for letter in text if letter.isalpha())


def check_renderers(text):
    block, line = escape_block(text), escape_inline(text)
    for markdown in (block, line):
        assert_safe(markdown)
        assert_letters_preserved(text, get_report_text(markdown))
    assert "\n" not in line
    assert_contained(f"> start\n>\n{escape_block(text, '> ')}", "blockquote_close")
    assert_contained(f"- start\n\n{escape_block(text, '  ')}", "bullet_list_close")
    assert PARSER.parse(f"<details>\n\n{block}\n\n</details>")[-1].content == "</details>"
    assert_letters_preserved(text, get_screen_text(text))
    for wrapped_line in wrap_blocks(parse_agent_text(text), 60):
        render_wrapped_line(wrapped_line, 60)

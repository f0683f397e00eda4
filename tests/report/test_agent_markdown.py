"""Agents' Markdown is rendered safely, and without loss of text."""

from random import Random

import pytest

from codex_review.report.escaping import escape_block, escape_inline, format_code_block
from support.markdown_checks import FRAGMENTS, PARSER, check_renderers, get_report_text, get_screen_text

LITERAL_TEXTS = [
    "List<T> and vector<std::string>", "x[i] and handlers[i](event)", "a*b*c", "2**8 + 3**4", "__init__ and __all__",
    "f(*args, **kwargs)", "*args, **kwargs", "snake_case_name", "_private_name_", r"C:\Users\_me\*.txt",
    r"\\server\share\__init__.py", "*.py and src/*", "src/**/test/**", "*p = (char*) q", "&amp; &lt;", "~a~ ~~b~~",
    "[name]: value", "![alt](http://x/y.png)", "$a and $b", "@decorator", "/merge", "a || b",
]  # fmt: skip


@pytest.mark.parametrize("text", LITERAL_TEXTS)
def test_unquoted_code_is_literal(text):
    assert get_screen_text(text) == text
    assert get_report_text(escape_block(text)) == text
    assert get_report_text(escape_inline(text)) == text


@pytest.mark.parametrize(
    "text",
    [
        "**Impact.** It is *slow* in `f(x)`.",
        "- a\n  - b\n- c",
        "3. a\n4. b",
        "> quoted",
        "```py\nx = a * b\n```",
        "| a | b |\n| --- | --- |\n| `x \\| y` | **z** |",
    ],
)
def test_safe_markdown_is_unchanged(text):
    assert escape_block(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## The **cause**", "**The cause**"),
        ("Cause\n===", "**Cause**"),
        ("[docs](https://example.com/a_b)", "docs (<https://example.com/a_b>)"),
        ("[a.py](src/a.py:12)", "src/a.py:12"),
        ("ask @org/team.", "ask `@org/team`."),
        ("text\n/merge", "text\n\\/merge"),
        ("```suggestion\nx", "```\nx\n```"),
        ("a | b\n-|-\n1 | 2 | 3", "| a | b |\n| --- | --- |\n| 1 | 2 \\| 3 |"),
    ],
)
def test_unsafe_markdown_is_rewritten(text, expected):
    assert escape_block(text) == expected


def test_quick_action_in_a_code_block_is_indented_only_in_the_source():
    markdown = format_code_block("/merge")
    assert "\n/merge" not in markdown
    assert PARSER.parse(markdown)[0].content == "/merge\n"


@pytest.mark.parametrize("text", ["> " * 40 + "word", "- " * 40 + "word", "*" * 3000 + "word" + "*" * 3000], ids=len)
def test_deep_nesting_preserves_the_text(text):
    check_renderers(text)


@pytest.mark.parametrize("seed", range(4))
def test_random_markup_is_safe_and_preserves_the_text(seed):
    random = Random(seed)
    for _ in range(150):
        check_renderers("".join(random.choices(FRAGMENTS, k=random.randrange(1, 16))))

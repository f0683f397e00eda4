"""Agents' Markdown and its `path:line` references on the screen."""

import pytest
from rich.cells import cell_len

from codex_review.debate.events import Asked, FindingAdded
from codex_review.tui.documents.blocks import render_wrapped_line, wrap_blocks
from codex_review.tui.documents.markdown import parse_agent_text
from codex_review.tui.documents.references import list_references, resolve_path
from support.debates import Debate, create_finding
from tui.driver import run_app

TABLE = "| Input | Result |\n|---|---|\n| an empty list of orders | raises an error in the caller |\n| none | ok |"


def render_lines(text, width):
    return [render_wrapped_line(line, width).plain.rstrip() for line in wrap_blocks(parse_agent_text(text), width)]


def create_debate(why):
    return Debate().submit_blind_reviews(local=[], codex=[create_finding("C1", title="A **wrong** `sum`", why=why)])


def test_emphasis_and_code_become_styles():
    [block] = parse_agent_text("**Impact.** *slow* `f`")
    styled_texts = [(block.text.plain[span.start : span.end], span.style) for span in block.text.spans]
    assert styled_texts == [("Impact.", "bold"), ("slow", "italic"), ("f", "$literal")]


def test_table_columns_wrap_to_the_width():
    lines = render_lines(TABLE, 36)
    assert lines[2] == "an empty list of │ raises an error"
    assert max(map(cell_len, lines)) <= 36


def test_table_is_stacked_if_its_columns_do_not_fit():
    assert render_lines(TABLE, 24)[-2:] == ["Input: none", "Result: ok"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See src/a.py:12.", [("src/a.py", 12)]),
        ("`a.py:3-9` and (Makefile:4)", [("a.py", 3), ("Makefile", 4)]),
        ("[a.py](src/a.py:12), [the caller](/repo/b.py#L7)", [("src/a.py", 12), ("/repo/b.py", 7)]),
        ("app/[id]/page.tsx:5", [("app/[id]/page.tsx", 5)]),
        ("12:30, 127.0.0.1:80, example.com:443, http://host.example:80/a, x[a:1]", []),
    ],
)
def test_references_are_marked(text, expected):
    assert list_references(parse_agent_text(text)) == expected


@pytest.mark.parametrize(("path", "expected"), [("/repo/src/a.py", "src/a.py"), ("a.py", "src/a.py"), ("b.py", "b.py")])
def test_reference_path_is_resolved_if_it_is_unambiguous(path, expected):
    assert resolve_path(path, "/repo", ["src/a.py", "x/b.py", "y/b.py"]) == expected


async def test_title_and_reason_are_rendered():
    async with run_app(create_debate("**Impact.** Twice.")) as driver:
        await driver.wait_for_text("A wrong sum", "Impact. Twice.", within="#detail")
        assert "**" not in driver.screen_text


async def test_thread_shows_the_question_and_the_sides_that_have_not_answered():
    debate = create_debate("w").record_events(Asked(id="C1", text="Is it **new**?", sides=("codex",)))
    async with run_app(debate) as driver:
        await driver.wait_for_text("asked Codex", "Is it new?", "No answer yet from Codex.", within="#detail")


async def test_finding_of_the_user_shows_its_text():
    debate = Debate().submit_blind_reviews(local=[], codex=[])
    debate.record_events(FindingAdded(path="a.py", line=1, text="No lock\n\nTwo *threads* write."))
    async with run_app(debate) as driver:
        await driver.wait_for_text("found by you", "Two threads write.", within="#detail")


@pytest.mark.parametrize("input_kind", ["click", "keys"])
async def test_reference_opens_the_files_screen_at_its_line(input_kind, monkeypatch):
    opened_locations = []
    async with run_app(create_debate("See x/one.py:3 and [the caller](x/two.py:7).")) as driver:
        monkeypatch.setattr(driver.main_screen, "open_files", lambda *location: opened_locations.append(location))
        await driver.wait_for_text("x/two.py:7")
        if input_kind == "click":
            await driver.click_text("two.py:7")
        else:
            await driver.press_keys("x")
            await driver.wait_for_dialog("ReferencesDialog")
            await driver.press_keys("j", "enter")
        await driver.wait_until(lambda: opened_locations, "open_files() to be called")
    assert opened_locations == [("x/two.py", 7)]

"""Text from agents and files is rendered literally, and within the width of the screen."""

import pytest
from rich.cells import cell_len

from codex_review.debate.events import Continued, Notice
from codex_review.debate.scope import Scope
from codex_review.text import replace_control_characters
from codex_review.tui.documents.blocks import create_paragraph, render_wrapped_line, wrap_blocks
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position
from tui import scenarios
from tui.driver import run_app

UNTRUSTED_TEXTS = {
    "markup": "[/] x[i] [b]$red",
    "action": "[@click=app.quit]a",
    "escapes": "\x1b]52;c;aGk=\x07\x1b[2J\ud800\u202e",
    "cjk": "返金が二重に支払",
}
WIDGET_IDS = ("header", "banner", "local", "codex", "matrix", "contracts", "detail", "discussion", "activity")


def create_deadlock_with_text(text):
    """Return a deadlock that has `text` in every field that the screen displays."""
    scope = Scope(kind="paths", label=text, root=f"/{text.replace('/', '')}", files=(text,))
    debate = Debate(scope=scope, task=text, max_rounds=3)
    finding_fields = {"title": text, "why": text, "path": text[:40], "quote": text}
    debate.submit_blind_reviews(
        local=[create_finding("L1", **finding_fields)],
        codex=[create_finding("C1", **finding_fields), create_finding("C2", **finding_fields)],
    )
    draft_fields = {"title": text, "files": [text], "approach": text, "sketch": text, "decisions": [text], "test": text}
    positions = [create_position("C1", "invalid", reason=text), create_position("C2", reason=text)]
    drafts = [create_draft("L1", **draft_fields), create_draft("C2", **draft_fields)]
    debate.submit_cross_examination(positions, [create_position("L1", reason=text)])
    debate.submit_reply("local", message=text, contracts=drafts)
    judgements = [create_judgement(draft["id"], reason=text) for draft in drafts]
    positions = [create_position("C1", reason=text)]
    debate.submit_reply("codex", message=text, questions=[text], positions=positions, contract_positions=judgements)
    return debate.record_events(Notice(text=text)).record_pause_or_finish()


@pytest.mark.parametrize("text_kind", UNTRUSTED_TEXTS)
async def test_untrusted_text_is_literal_in_every_pane_and_dialog(text_kind):
    text = replace_control_characters(UNTRUSTED_TEXTS[text_kind])
    debate = create_deadlock_with_text(text)
    async with run_app(debate, size=(160, 50)) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        for selector in ("#items", "#local-position", "#codex-position", "#code"):
            await driver.wait_for_text(text, within=selector)
        await driver.press_keys("escape")
        driver.session.report_activity("codex", "tool", text)
        for widget_id in WIDGET_IDS:
            await driver.wait_for_text(text, within=f"#{widget_id}")
        assert "\x1b" not in driver.screen_text
        assert {cell_len(line) for line in driver.screen_lines} == {160}
        for key, dialog_name in (("n", "NoteDialog"), ("r", "ReportDialog")):
            await driver.press_keys(key)
            await driver.wait_for_dialog(dialog_name)
            await driver.wait_for_text(text, within="#frame")
            await driver.press_keys("escape")
        await driver.press_keys("e")
        await driver.wait_for_text(text, within="Toast")
        debate.record_events(Continued()).submit_reply("local", positions=[create_position("C1", "invalid")])
        scenarios.fail_codex_turn(debate, cause=text, stderr=text)
        await driver.publish_state()
        await driver.wait_for_text(f"Codex: {text}", "Request failed")


async def test_20_kb_paragraph_scrolls_to_its_end():
    long_text = "word " * 2000 + "x" * 5000 + "字" * 2000 + " END"
    debate = Debate().submit_blind_reviews(codex=[create_finding("C1", title=long_text, why=long_text)])
    draft = create_draft("C1", approach=long_text, title=long_text)
    debate.submit_reply("local", message=long_text, positions=[create_position("C1")])
    debate.submit_reply("local", contracts=[draft])
    debate.submit_reply("codex", contract_positions=[create_judgement("C1", reason=long_text)])
    async with run_app(debate.record_pause_or_finish(), size=(80, 24)) as driver:

        def scroll_and_find_end():
            driver.main_screen.detail.main_column.action_edge(1)
            return "END" in driver.screen_text

        await driver.wait_for_text("MAJ  word word", "q quit")
        await driver.press_keys("enter")
        await driver.wait_until(scroll_and_find_end, "the end of the paragraph")
        assert {cell_len(line) for line in driver.screen_lines} == {80}


@pytest.mark.parametrize("width", [2, 7, 80])
@pytest.mark.parametrize("text", ["a b  c\n\n  d", "x" * 300, "日本語 a字" * 40, "e\u0301" * 90, "    indented " * 20])
def test_wrapping_preserves_characters_and_fits_width(text, width):
    lines = [render_wrapped_line(row, width).plain for row in wrap_blocks([create_paragraph(text)], width)]
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert max(map(cell_len, lines)) <= width


async def test_emoji_sequences_render_as_their_base_character():
    async with run_app(Debate().submit_blind_reviews(codex=[create_finding("C1", title="⚠️ by 👩🏽‍💻 here")])) as driver:
        await driver.wait_for_text("⚠ by 👩 here")

"""Selection, focus, zoom, filtering, scrolling, help and the command palette."""

import pytest
from textual.events import MouseScrollDown

from codex_review.debate.events import Noted
from codex_review.tui.bindings import BINDING_GROUPS
from support.debates import Debate, create_finding
from tui import scenarios
from tui.driver import run_app

PANE_TITLES = ["1 Pre-analysis", "2 Codex findings", "3 Matrix", "4 Contracts", "5 Contract", "6 Disc", "7 Activity"]


async def test_selection_is_shared_by_all_panes():
    async with run_app(scenarios.create_dispute()) as driver:
        await driver.wait_for_text("▌L1", "▌C1 CRIT", "▌C1 … drafted", "found by Local and Codex")
        await driver.press_keys("j")
        await driver.wait_for_text("▌C2 MAJ", "Why C2.", "Reason on C2.", "app.py:2", "quote verified")
        assert "▌L1" not in driver.screen_text


async def test_vim_keys_and_arrow_keys_move_selection():
    steps = [
        ("j", "C2"), ("down", "C3"), ("k", "C2"), ("up", "C1"), ("G", "L2"), ("g", "C1"), ("end", "L2"), ("home", "C1"),
        ("pagedown", "L2"), ("pageup", "C1"), ("ctrl+d", "L2"), ("ctrl+u", "C1"),
    ]  # fmt: skip
    async with run_app(scenarios.create_dispute()) as driver:
        for key, expected_id in steps:
            await driver.press_keys(key)
            assert driver.main_screen.selected_id == expected_id, key


async def test_digits_and_horizontal_keys_move_focus():
    steps = [
        ("1", "local"), ("2", "codex"), ("3", "matrix"), ("4", "contracts"), ("5", "main"), ("6", "discussion"),
        ("7", "activity"), ("l", "local"), ("right", "codex"), ("tab", "matrix"), ("h", "codex"), ("left", "local"),
        ("shift+tab", "discussion"),
    ]  # fmt: skip
    async with run_app(scenarios.create_dispute()) as driver:
        for key, expected_pane_id in steps:
            await driver.press_keys(key)
            assert driver.app.focused.id == expected_pane_id, key


async def test_every_pane_can_be_zoomed_and_restored():
    async with run_app(scenarios.create_dispute(), size=(80, 24)) as driver:

        def get_visible_titles():
            return [title for title in PANE_TITLES if title in driver.screen_text]

        await driver.press_keys("z")
        for number, title in enumerate(PANE_TITLES, 1):
            await driver.press_keys(str(number))
            await driver.wait_until(lambda title=title: get_visible_titles() == [title], f"only {title!r}")
        await driver.press_keys("z")
        await driver.wait_for_text("1 Pre-analysis", "2 Codex", "3 Matrix", "4 Contracts")


async def test_enter_maximizes_detail_of_selection():
    async with run_app(scenarios.create_two_rounds(), size=(80, 24)) as driver:
        await driver.press_keys("enter")
        await driver.wait_for_no_text("3 Matrix")
        await driver.wait_for_text("Why L1.", "Esc all panes")
        await driver.press_keys("G")
        await driver.wait_for_text("✓ agrees")
        await driver.press_keys("escape", "j")
        await driver.wait_for_text("▌C2 MAJ")


async def test_filter_applies_to_every_list_until_cleared():
    async with run_app(scenarios.create_dispute()) as driver:
        await driver.press_keys("slash", *"disp", "enter")
        await driver.wait_for_text("2 of 4", "2 of 3", "Nothing matches the filter.", "clear filter “disp”")
        assert driver.main_screen.selected_id == "C2"
        await driver.press_keys("j")
        assert driver.main_screen.selected_id == "C3"
        await driver.press_keys("escape")
        await driver.wait_for_text("Problem L1")
        await driver.press_keys("slash", "q", "q")
        await driver.wait_for_text("0 of 4")
        await driver.press_keys("escape")
        await driver.wait_for_text("Problem L1")


async def test_clicks_select_rows_open_rows_and_run_actions():
    async with run_app(scenarios.create_dispute()) as driver:
        await driver.click_text("Problem C3")
        await driver.wait_for_selection("C3")
        await driver.click_text("Problem L2", times=2)
        await driver.wait_for_no_text("3 Matrix")
        await driver.wait_for_text("Why L2.")
        await driver.click_text("z zoom")
        await driver.wait_for_text("3 Matrix")
        await driver.click_text("? help")
        await driver.wait_for_dialog("HelpDialog")
        await driver.click_text("Close")
        await driver.wait_for_main_screen()


async def test_long_list_scrolls_by_keys_wheel_and_scrollbar():
    debate = Debate().submit_blind_reviews(codex=[create_finding(f"C{number}") for number in range(1, 301)])
    async with run_app(debate) as driver:
        pane = driver.main_screen.query_one("#codex")
        await driver.press_keys("G")
        await driver.wait_for_text("▌C300 MAJ", "Why C300.")
        await driver.press_keys("g")
        pane.post_message(MouseScrollDown(pane, 5, 5, 0, 0, 0, False, False, False))
        await driver.wait_for_no_text("C3 ", within="#codex")
        await driver.wait_for_text("C4 ", within="#codex")
        await driver.pilot.mouse_down(pane, offset=(pane.size.width, 1))
        await driver.pilot.hover(pane, offset=(3, pane.size.height))
        await driver.pilot.mouse_up(pane, offset=(3, pane.size.height))
        await driver.wait_for_text("C300", within="#codex")
        assert driver.main_screen.selected_id == "C1"


async def test_discussion_scrolls_to_new_entries_unless_user_scrolled_up():
    debate = scenarios.create_stalled_dispute()
    async with run_app(debate) as driver:
        debate.record_events(Noted(text="First note."))
        await driver.publish_state()
        await driver.wait_for_text("First note.", within="#discussion")
        await driver.press_keys("6", "g")
        debate.record_events(Noted(text="Second note."))
        await driver.publish_state()
        await driver.wait_for_text("Local R1  blind review", within="#discussion")
        await driver.press_keys("G")
        debate.record_events(Noted(text="Third note."))
        await driver.publish_state()
        await driver.wait_for_text("Third note.", within="#discussion")


async def test_help_lists_every_binding_and_legend():
    descriptions = [binding.description for bindings in BINDING_GROUPS.values() for binding in bindings]
    async with run_app(scenarios.create_dispute(), size=(120, 80)) as driver:
        await driver.press_keys("question_mark")
        await driver.wait_for_text(*descriptions, "Reported the finding")
        await driver.press_keys("question_mark")
        await driver.wait_for_main_screen()


@pytest.mark.parametrize("key", ["colon", "ctrl+p"])
async def test_command_palette_runs_selected_command(key):
    async with run_app(scenarios.create_dispute()) as driver:
        await driver.press_keys(key)
        await driver.wait_for_dialog("CommandPalette")
        await driver.press_keys(*"repo")
        await driver.wait_for_no_text("Zoom the pane")
        await driver.click_text("Show the report")
        await driver.wait_for_dialog("ReportDialog")

"""The deadlock dialog, and the conditions under which it opens."""

import pytest
from textual.widgets import Input, TextArea

from codex_review.debate.events import Paused
from support.debates import Debate, create_position
from tui import scenarios
from tui.driver import run_app


@pytest.mark.parametrize("size", [(80, 24), (150, 45)])
async def test_round_limit_rings_once_and_shows_both_positions_and_code(size):
    debate = scenarios.create_debate_at_round_limit()
    async with run_app(debate, size=size) as driver:
        assert driver.bell_count == 0
        assert driver.dialog_name is None
        debate.record_pause_or_finish()
        await driver.publish_state()
        await driver.wait_for_text("Deadlock after 3 rounds", "2 agreed (1 critical, 1 minor)")
        await driver.wait_for_text("Problem C2", "Problem C3")
        await driver.wait_for_text("✗ invalid", within="#local-position")
        await driver.wait_for_text("✓ valid, major", "Why C2.", within="#codex-position")
        await driver.wait_for_text("return total / count", within="#code")
        await driver.press_keys("j")
        await driver.wait_for_text("Why C3.", "Finish, 2 unresolved", "Close")
        assert driver.bell_count == 1


async def test_siding_with_local_dismisses_and_siding_with_codex_upholds():
    debate = scenarios.create_deadlock()
    async with run_app(debate) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.press_keys("L", "C")
        await driver.wait_for_text("✓ ruled: dismissed", "✓ ruled: upheld as major")
        await driver.press_keys("F")
        await driver.wait_for_main_screen()
        await driver.wait_until(lambda: debate.state.is_concluded, "the debate to conclude")
        assert debate["C2"].status == "dismissed"
        assert debate["C3"].status == "agreed"


async def test_lowercase_keys_submit_nothing_and_suggest_shift():
    debate = scenarios.create_deadlock()
    async with run_app(debate) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.press_keys(*"lcwmf")
        await driver.wait_for_notification("Shift+F")
        assert driver.dialog_name == "DeadlockDialog"
    assert isinstance(debate.state.event, Paused)


async def test_written_ruling_is_recorded_and_can_be_undone():
    debate = scenarios.create_deadlock()
    async with run_app(debate) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.press_keys("W")
        await driver.wait_for_dialog("FindingRulingDialog")
        await driver.press_keys("tab", "tab", "shift+tab", *"Lq", "enter", "F", "ctrl+s")
        await driver.wait_for_text("✓ ruled: upheld as minor")
        assert debate["C2"].ruling.reason == "Lq\nF"
        await driver.press_keys("k")
        await driver.wait_for_text("Undo")
        await driver.press_keys("U")
        await driver.wait_for_no_text("✓ ruled")
        assert debate["C2"].ruling is None


async def test_skipped_finding_ends_unresolved_and_can_be_reopened():
    debate = scenarios.create_deadlock()
    async with run_app(debate) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.press_keys("X", "L", "F")
        await driver.wait_for_text("! UNRESOLVED", "1 unresolved")
        assert debate["C2"].status == "unresolved"
        assert debate["C3"].status == "dismissed"
        await driver.press_keys("o")
        await driver.wait_for_dialog("DeadlockDialog")


async def test_clicking_more_rounds_raises_limit_and_next_deadlock_rings_again():
    debate = scenarios.create_deadlock()
    async with run_app(debate) as driver:
        await driver.click_text("3 more rounds")
        await driver.wait_for_text("Round 3/6")
        while debate.next_sides:
            [side] = debate.next_sides
            stance = {"local": "invalid", "codex": "valid"}[side]
            debate.submit_reply(side, positions=[create_position("C2", stance), create_position("C3", stance)])
        debate.record_pause_or_finish()
        await driver.publish_state()
        await driver.wait_for_text("Deadlock after 6 rounds")
        assert driver.bell_count == 2


async def test_closed_dialog_reopens_only_on_request_and_without_bell():
    async with run_app(scenarios.create_deadlock()) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.press_keys("escape")
        await driver.wait_for_text("▲ DEADLOCK", "2 items open")
        await driver.press_keys("j", "j")
        assert driver.dialog_name is None
        await driver.press_keys("d")
        await driver.wait_for_text("Why C3.", within="#codex-position")
        await driver.press_keys("escape", "o")
        await driver.wait_for_dialog("DeadlockDialog")
        assert driver.bell_count == 1


@pytest.mark.parametrize(
    ("key", "expected_approach"), [("L", "Approach C1."), ("C", "Judged C1."), ("W", "Custom approach.")]
)
async def test_ruling_on_contract_at_round_limit_sets_its_approach(key, expected_approach):
    debate = scenarios.create_contract_deadlock()
    async with run_app(debate) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.wait_for_text("▲ frozen 1/1", "Draft 1: Fix C1", "↺ counters", "raise ValueError")
        await driver.press_keys(key)
        if key == "W":
            await driver.submit_text(expected_approach)
        await driver.wait_for_text("✓ ruled")
        await driver.press_keys("F")
        await driver.wait_for_text("TO FIX")
        assert debate.state.contracts["C1"].draft.approach == expected_approach


async def test_contract_at_round_limit_supports_undo_skip_and_more_rounds():
    debate = scenarios.create_contract_deadlock()
    async with run_app(debate) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.press_keys("C")
        await driver.wait_for_text("Undo")
        await driver.press_keys("U")
        await driver.wait_for_text("Finish, 1 unresolved")
        await driver.press_keys("X", "F")
        await driver.wait_for_text("1 contract unresolved")
        await driver.press_keys("o")
        await driver.wait_for_text("1 more round")
        await driver.press_keys("M")
        await driver.wait_for_text("↺ countered 1/2")
        assert debate.next_sides == ("local",)


@pytest.mark.parametrize("input_key", ["n", "slash", "colon"])
async def test_dialog_is_deferred_while_text_input_has_focus(input_key):
    debate = scenarios.create_debate_at_round_limit()
    async with run_app(debate) as driver:
        await driver.press_keys(input_key)
        await driver.wait_until(lambda: isinstance(driver.app.focused, Input | TextArea), "a focused text input")
        text_input = driver.app.focused
        debate.record_pause_or_finish()
        await driver.publish_state()
        await driver.press_keys(*"LCF")
        await driver.wait_for_text("LCF")
        assert driver.app.focused is text_input
        assert driver.bell_count == 1
        assert isinstance(debate.state.event, Paused)
        await driver.press_keys("escape")
        await driver.wait_for_dialog("DeadlockDialog")


async def test_stalled_dispute_rings_without_opening_dialog():
    async with run_app(scenarios.create_stalled_dispute()) as driver:
        await driver.wait_for_text("▲ STALLED", "Both sides repeat their positions on C2, C3.")
        assert driver.bell_count == 1
        assert driver.dialog_name is None
        await driver.press_keys("o")
        await driver.wait_for_text("Your ruling", "Problem C2")


@pytest.mark.parametrize("size", [(80, 24), (150, 45)])
async def test_deadlock_without_open_finding_names_unfinished_side(size):
    debate = Debate(max_rounds=2).submit_reply("local").submit_reply("codex", done=False)
    debate.submit_reply("codex", message="Two files remain.", done=False).record_pause_or_finish()
    async with run_app(debate, size=size) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.wait_for_text("Codex has not finished its review.", within="#summary")
        await driver.wait_for_text("Two files remain.", within="#codex-position")
        await driver.wait_for_text("Finish, 1 unresolved")
        await driver.press_keys("L", "W", "X", "F")
        await driver.wait_for_text("! UNRESOLVED", "Codex has not finished its review")

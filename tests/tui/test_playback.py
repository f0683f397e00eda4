"""Replays, and the scripted demo on the real engine."""

import pytest

from codex_review.demo.session import create_demo_session
from codex_review.engine.playback_clock import PlaybackClock
from support.debates import create_position
from tui import scenarios
from tui.driver import run_app


def run_paused_replay(debate):
    return run_app(debate, kind="replay", playback_clock=PlaybackClock(is_paused=True))


async def finish_scripted_turns(driver):
    """Press the step key once every active agent has reported activity. An earlier step would skip no turn."""
    session = driver.session

    def has_reported_activity(side):
        activity = driver.main_screen.activity._latest_activity.get(side)
        turn = session.state.agent_states[side].turn
        return activity and turn and activity.timestamp >= turn.start_time

    await driver.wait_until(
        lambda: (
            all(map(has_reported_activity, session.state.active_sides)) and driver.main_screen.view_model.active_sides
        ),
        "activity from every active agent",
    )
    await driver.press_keys("full_stop")


async def test_replay_steps_forward_and_backward_within_bounds():
    async with run_paused_replay(scenarios.create_dispute()) as driver:
        await driver.wait_for_text("REPLAY", "‖ paused", " 1/11 ", "Neither sees the other.")
        await driver.press_keys("full_stop", "full_stop")
        await driver.wait_for_text(" 3/11 ", "Problem L1")
        await driver.press_keys("comma")
        await driver.wait_for_no_text("Problem L1")
        await driver.press_keys("greater_than_sign")
        await driver.wait_for_text(" 11/11 ", "The journal ends here.", "both found")
        await driver.press_keys("full_stop", "comma")
        await driver.wait_for_text(" 10/11 ")
        await driver.press_keys("less_than_sign", "comma")
        await driver.wait_for_text(" 1/11 ")


async def test_replay_starts_concurrent_turns_in_one_step():
    debate = scenarios.create_blind_reviews()
    for side in debate.next_sides:
        debate.begin_turn(side)
    debate.submit_reply("codex", positions=[create_position("L1"), create_position("L2")])
    async with run_paused_replay(debate) as driver:
        await driver.press_keys(*["full_stop"] * 5)
        await driver.wait_for_text(" 6/7 ", "Both are answering")


async def test_replay_plays_at_selected_speed_and_rejects_rulings():
    async with run_paused_replay(scenarios.create_deadlock()) as driver:
        await driver.press_keys("minus")
        await driver.wait_for_text("0.5×")
        await driver.press_keys("equals_sign", *["plus"] * 5, "space")
        await driver.wait_for_text("16×", "a deadlock needs a ruling")
        await driver.press_keys("d")
        await driver.wait_for_notification("This is a replay")
        assert driver.dialog_name is None
        assert driver.bell_count == 0


async def test_clicking_timeline_seeks_and_steps():
    async with run_paused_replay(scenarios.create_dispute()) as driver:
        await driver.click_text("─ 1/11")
        await driver.wait_for_text(" 11/11 ")
        await driver.click_text("‹")
        await driver.wait_for_text(" 10/11 ")


async def test_selection_follows_caption_until_user_selects_item():
    async with run_paused_replay(scenarios.create_stalled_dispute()) as driver:
        await driver.press_keys("greater_than_sign", "comma")
        await driver.wait_for_text("They disagree about C2, C3.", "▌C2 MAJ")
        await driver.press_keys("G", "comma")
        await driver.wait_for_text(" 17/19 ", "▌L2 min")


async def test_demo_is_labelled_starts_masked_and_steps_by_turn():
    session = create_demo_session()
    session.playback_clock.is_paused = True
    async with run_app(session) as driver:
        await driver.wait_for_text("SCRIPTED DEMO", "Local: scripted", "Both review blind")
        assert driver.main_screen.view_model.is_pre_analysis_hidden
        await finish_scripted_turns(driver)
        await driver.wait_for_text("are now visible", "Float arithmetic", "Both are answering", "✓ Both read 2")
        await finish_scripted_turns(driver)
        await driver.wait_for_text("Both found C1 blind", "= both found", "Local is answering")
        await finish_scripted_turns(driver)
        await driver.wait_for_text("Local sent tests for C3, C1, L2")
        await driver.press_keys("space")
        await driver.wait_for_text("Recorded results. C3: the test passes", "Codex is answering")
        await driver.press_keys("less_than_sign", "n")
        await driver.wait_for_notification("an earlier event")


@pytest.mark.parametrize(
    ("keys", "expected_outcome", "has_contract"),
    [
        ("CF", "Consensus: 5 agreed (1 critical, 3 major, 1 minor), 1 withdrawn.", True),
        ("LF", "Consensus: 4 agreed (1 critical, 2 major, 1 minor), 1 withdrawn, 1 dismissed.", False),
        ("F", "No full consensus: 4 agreed (1 critical, 2 major, 1 minor), 1 unresolved, 1 withdrawn.", False),
    ],
)
async def test_ruling_in_demo_determines_report(tmp_path, keys, expected_outcome, has_contract):
    async with run_app(create_demo_session(speed=float("inf"), reviews_directory=tmp_path / "reviews")) as driver:
        await driver.wait_for_text("Deadlock after 10 rounds", "One lock is held over the network call")
        await driver.press_keys(*keys)
        await driver.wait_until(lambda: driver.main_screen.view_model.state.is_finished, "the review to finish")
        await driver.press_keys("r")
        await driver.wait_for_text(expected_outcome)
        stored_report = (driver.session.review_directory / "report.md").read_text()
        assert expected_outcome in stored_report
        assert ("Lock per order" in stored_report) == has_contract


async def test_plan_demo_accepts_change_request_then_approval():
    async with run_app(create_demo_session(plan=True, speed=float("inf"))) as driver:
        await driver.wait_for_text("Add Redis and Celery", "Send refunds from a table", "Approve")
        await driver.press_keys("W")
        await driver.submit_text("Poll faster.")
        await driver.wait_until(lambda: driver.bell_count == 2, "the second bell")
        await driver.wait_for_dialog("PlanDialog")
        await driver.press_keys("A")
        await driver.wait_for_text("PLAN APPROVED", "3 steps", "■ the end")
        assert "I am scripted" in driver.session.state.log[-2].message

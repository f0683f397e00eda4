"""Rulings, notes, retries, plan approval, and read-only sessions."""

from functools import partial

import pytest

from codex_review.debate.events import Noted, Paused
from codex_review.engine.session import Question, Session
from support.debates import Debate, create_finding
from tui import scenarios
from tui.driver import create_session, run_app


async def test_ruling_can_be_undone_until_sent_to_agent():
    debate = scenarios.create_dispute()
    async with run_app(debate) as driver:
        await driver.press_keys("j", "d")
        await driver.wait_for_text("Your ruling", "Problem C2")
        await driver.press_keys("L")
        await driver.wait_for_text("– dismissed", "u undo")
        await driver.press_keys("u")
        await driver.wait_for_no_text("dismissed")
        assert debate["C2"].status == "open"
        await driver.press_keys("d")
        await driver.click_text("Write ruling")
        await driver.click_text("○ critical")
        await driver.submit_text("It loses money.", "FindingRulingDialog")
        await driver.wait_for_text("upheld as critical", "It loses money.")
        debate.begin_turn("codex")
        await driver.publish_state()
        await driver.press_keys("u")
        await driver.wait_for_notification("is final")
        assert debate["C2"].severity == "critical"


async def test_ruling_from_contracts_pane_applies_to_contract():
    debate = scenarios.create_drafted_contracts()
    async with run_app(debate) as driver:
        await driver.press_keys("4", "d")
        await driver.wait_for_text("Has not judged it yet.")
        await driver.press_keys("C")
        await driver.wait_for_notification("Codex has made no counter")
        await driver.press_keys("d", "L")
        await driver.wait_for_text("C1 ✓ ruled", within="#contracts")
        assert debate["C1"].ruling is None


async def test_siding_with_agent_without_position_is_rejected():
    debate = scenarios.create_blind_reviews()
    async with run_app(debate) as driver:
        await driver.press_keys("d", "L")
        await driver.wait_for_notification("Local has taken no position on C1")
        await driver.press_keys("X")
        await driver.wait_for_main_screen()
        assert debate["C1"].ruling is None


async def test_written_ruling_in_recheck_can_mark_finding_fixed():
    debate = scenarios.create_recheck()
    async with run_app(debate) as driver:
        await driver.press_keys("d")
        await driver.click_text("Write ruling")
        await driver.click_text("○ fixed")
        await driver.submit_text("First reason.", "FindingRulingDialog")
        await driver.wait_for_text("closed as fixed", "First reason.")
        await driver.press_keys("d")
        await driver.click_text("Write ruling")
        await driver.wait_for_text("● fixed")
        await driver.submit_text("Second reason.", "FindingRulingDialog")
        await driver.wait_for_text("closed as fixed", "Second reason.")
    assert debate["C1"].status == "fixed"


async def test_note_is_recorded_and_clears_question_from_banner():
    debate = Debate().submit_reply("local")
    debate.submit_reply("codex", findings=[create_finding("C1")], questions=["Is count ever 0?"])
    async with run_app(debate) as driver:
        await driver.wait_for_text("CODEX ASKS", "Is count ever 0?", within="#banner")
        await driver.press_keys("n")
        await driver.wait_for_text("? Is count ever 0?", within="#description")
        await driver.press_keys("ctrl+s")
        await driver.wait_for_notification("must not be empty")
        await driver.press_keys(*"No", "shift+tab", "ctrl+s")
        await driver.wait_for_text("You R1  note", within="#discussion")
        assert debate.state.event == Noted(text="No")
        assert "CODEX ASKS" not in driver.screen_text


async def test_failed_turn_shows_cause_and_can_be_retried():
    debate = scenarios.create_failed_turn()
    async with run_app(debate) as driver:
        await driver.wait_for_text("Request failed", "Codex: The server answered 500.")
        await driver.wait_for_text("Try later.", "connection reset")
        await driver.press_keys("escape")
        await driver.wait_for_text("✗ FAILED", "No verdict.")
        await driver.press_keys("o", "T")
        await driver.wait_for_no_text("FAILED")
        assert debate.next_sides == ("codex",)
        assert driver.bell_count == 1
        scenarios.fail_codex_turn(debate, cause="Still down.")
        await driver.publish_state()
        await driver.wait_for_text("Request failed", "Still down.")
        assert driver.bell_count == 2


@pytest.mark.parametrize(("key", "expected_verdict"), [("A", "approved"), ("X", "rejected")])
async def test_plan_verdict_is_recorded_and_only_approval_enables_implement(key, expected_verdict):
    debate = scenarios.create_finished_plan(program="codex")
    async with run_app(debate) as driver:
        await driver.wait_for_dialog("PlanDialog")
        await driver.wait_for_text("Add a cache.", within="#original")
        await driver.wait_for_text("Step 1", "Approach S1.", within="#updated")
        await driver.press_keys("escape", "p", key)
        await driver.wait_for_text(f"PLAN {expected_verdict.upper()}")
        assert debate.state.plan_verdict == expected_verdict
        assert driver.bell_count == 1
        assert ("i implement" in driver.screen_text) == (expected_verdict == "approved")


async def test_change_request_reopens_plan_review():
    debate = scenarios.create_finished_plan()
    async with run_app(debate) as driver:
        await driver.wait_for_dialog("PlanDialog")
        await driver.press_keys("W")
        await driver.submit_text("No cache, please.")
        await driver.wait_for_main_screen()
        await driver.wait_for_text("No cache, please.", within="#discussion")
        assert not debate.state.is_finished
        await driver.press_keys("p")
        await driver.wait_for_text("Close")
        assert "Approve" not in driver.screen_text


@pytest.mark.parametrize(
    ("key", "expected_reason"),
    [
        ("i", "requires a finished review"),
        ("R", "requires a finished code review"),
        ("p", "not a plan review"),
        ("o", "No decision is pending"),
        ("u", "no ruling on C1"),
        ("e", "no such file"),
    ],
)
async def test_unavailable_action_shows_reason(key, expected_reason):
    async with run_app(scenarios.create_dispute()) as driver:
        await driver.press_keys(key)
        await driver.wait_for_notification(expected_reason)
        assert driver.dialog_name is None


@pytest.mark.parametrize(("key", "expected_answer"), [("y", True), ("n", False), ("escape", False)])
async def test_only_y_accepts_question_from_worker(key, expected_answer):
    answers = []
    question = Question("A dependency changed. Search the web?", "Search", "Stay offline")
    async with run_app(Session("live", lambda session: answers.append(session.ask_question(question)))) as driver:
        await driver.wait_for_text(question.text, "Stay offline")
        await driver.press_keys("enter", "space")
        assert driver.dialog_name == "ConfirmDialog"
        assert driver.bell_count == 1
        assert answers == []
        await driver.press_keys(key)
        await driver.wait_until(lambda: answers, "the worker to receive the answer")
        assert answers == [expected_answer]


@pytest.mark.parametrize(
    ("create_debate", "keys", "dialog_name"),
    [
        (scenarios.create_deadlock, "", "DeadlockDialog"),
        (scenarios.create_failed_turn, "", "FailureDialog"),
        (scenarios.create_finished_plan, "", "PlanDialog"),
        (scenarios.create_dispute, "d", "RulingDialog"),
        (scenarios.create_dispute, "dW", "FindingRulingDialog"),
        (scenarios.create_dispute, "nx", "NoteDialog"),
        (partial(scenarios.create_finished_review, program="codex"), "i", "ImplementDialog"),
        (partial(scenarios.create_finished_review, program="codex"), "iI", "ConfirmDialog"),
        (scenarios.create_active_turn, "q", "ConfirmDialog"),
    ],
)
async def test_enter_does_not_submit_dialog(create_debate, keys, dialog_name):
    decisions = []
    session = create_session(create_debate())
    session.submit_decision = decisions.append
    async with run_app(session, size=(80, 24)) as driver:
        await driver.press_keys(*keys)
        await driver.wait_for_dialog(dialog_name)
        await driver.press_keys("enter", "tab", "enter")
        assert driver.dialog_name == dialog_name
        assert decisions == []
        assert driver.app.return_code is None


async def test_show_follows_running_review_and_rejects_decisions():
    debate = scenarios.create_debate_at_round_limit()
    async with run_app(debate, kind="show") as driver:
        debate.record_pause_or_finish()
        await driver.publish_state()
        await driver.wait_for_text("READ-ONLY", "▲ DEADLOCK")
        await driver.press_keys("d", "n", "u")
        await driver.wait_for_notification("read-only")
        assert driver.dialog_name is None
        assert driver.bell_count == 0
        await driver.press_keys("o")
        await driver.wait_for_text("Deadlock after 3 rounds")
        await driver.press_keys(*"LCWUMF")
        assert driver.dialog_name == "DeadlockDialog"
        assert "Side with" not in driver.screen_text
    assert isinstance(debate.state.event, Paused)


async def test_show_suggests_resume_for_interrupted_review():
    async with run_app(scenarios.create_active_turn(program="codex"), kind="show", is_running=False) as driver:
        await driver.wait_for_text("■ INTERRUPTED", "w, or codex-review resume abc12345", "Codex ■ stopped")


async def test_show_does_not_suggest_resume_for_interrupted_demo():
    async with run_app(scenarios.create_active_turn(), kind="show", is_running=False) as driver:
        await driver.wait_for_text("The journal ends here.")


async def test_stored_demo_rejects_implement_and_recheck():
    async with run_app(scenarios.create_finished_review(), kind="show") as driver:
        await driver.press_keys("i")
        await driver.wait_for_notification("Implementing requires a finished review, not a demo")
        await driver.press_keys("R")
        await driver.wait_for_notification("A recheck requires a finished code review, not a demo")
        assert len(driver.notifications) == 1
        assert driver.dialog_name is None

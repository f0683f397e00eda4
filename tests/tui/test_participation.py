"""The user's own findings, questions and dismissals."""

import pytest

from codex_review.debate.events import Asked, FindingAdded, Noted
from codex_review.demo.session import create_demo_session
from codex_review.engine.session import Session
from support.debates import Debate, create_finding, create_position
from tui import scenarios
from tui.driver import run_app


def create_recording_session(debate, decisions, error_message=None):
    """Return a session that appends each decision to `decisions`, and rejects it if `error_message` is given."""

    def record_decisions(session):
        while not session.stop_event.is_set():
            if isinstance(decision := session.command_queue.get(), Asked | FindingAdded | Noted):
                decisions.append(decision)
                if error_message:
                    session.report_rejected_decision(decision, error_message)

    return Session("live", record_decisions, state_history=debate.state_history, is_running=True)


async def test_finding_dialog_shows_cited_line_and_submits_selected_severity():
    decisions = []
    async with run_app(create_recording_session(scenarios.create_dispute(), decisions), size=(80, 24)) as driver:
        await driver.main_screen.decision_controller.open_finding_dialog("app.py", 2, True, "return x[/]")
        await driver.wait_for_text("Your finding at app.py:2", "2 removed │ return x[/]", "● major")
        await driver.press_keys(*"Bad", "tab", "ctrl+s")
        await driver.wait_until(lambda: decisions, "the decision")
    assert decisions == [FindingAdded(path="app.py", line=2, text="Bad", severity="minor", is_removed_line=True)]


@pytest.mark.parametrize(
    ("tab_count", "expected_decision"),
    [
        (0, Asked(id="C1", text="qD why", sides=("local", "codex"))),
        (1, Asked(id="C1", text="qD why", sides=("local",))),
        (2, Asked(id="C1", text="qD why", sides=("codex",))),
        (3, Noted(text="qD why")),
    ],
)
async def test_tab_selects_recipients_of_text_typed_right_after_key(tab_count, expected_decision):
    decisions = []
    async with run_app(create_recording_session(scenarios.create_dispute(), decisions)) as driver:
        await driver.pilot.press("n", *"qD why")
        await driver.press_keys(*["tab"] * tab_count, "ctrl+s")
        await driver.wait_until(lambda: decisions, "the decision")
    assert decisions == [expected_decision]


async def test_note_is_general_without_selected_finding():
    debate = Debate().submit_reply("local")
    async with run_app(debate) as driver:
        await driver.press_keys("n", *"Hi", "ctrl+s")
        await driver.wait_until(lambda: debate.state.event == Noted(text="Hi"), "the note")


async def test_rejected_text_is_restored_when_dialog_opens_again():
    async with run_app(create_recording_session(scenarios.create_dispute(), [], "No such line.")) as driver:
        controller = driver.main_screen.decision_controller
        await controller.open_finding_dialog("app.py", 99)
        await driver.submit_text("Long text", "FindingDialog")
        await driver.wait_for_notification("No such line. Your text is kept")
        await controller.open_finding_dialog("app.py", 2)
        await driver.wait_for_dialog("FindingDialog")
        assert driver.app.screen.text_area.text == "Long text"


@pytest.mark.parametrize("reason", ["", "Intended"])
async def test_dismissal_has_optional_reason_and_can_be_undone(reason):
    debate = scenarios.create_dispute()
    async with run_app(debate) as driver:
        await driver.press_keys("j", "D", *reason, "ctrl+s")
        await driver.wait_for_text("dismissed")
        assert debate["C2"].ruling.reason == reason
        await driver.press_keys("u")
        await driver.wait_until(lambda: debate["C2"].status == "open", "the undo")


async def test_demo_agents_answer_user_finding_and_question_as_scripted():
    async with run_app(create_demo_session(speed=float("inf"))) as driver:
        await driver.wait_for_text("Deadlock after 10 rounds")
        await driver.press_keys("L", "F")
        await driver.wait_until(lambda: driver.session.state.is_finished, "the review to finish")
        driver.session.submit_decision(FindingAdded(path="shop/refunds.py", line=15, text="No upper bound"))
        driver.session.submit_decision(Asked(id="C1", text="Why?"))

        def has_answers():
            state = driver.session.state
            return state.is_finished and len(state.findings["C1"].thread) == 3

        await driver.wait_until(has_answers, "both answers")
    state = driver.session.state
    assert ["I am scripted" in message.text for message in state.findings["C1"].thread] == [False, True, True]
    assert ["I am scripted" in position.reason for position in state.findings["U1"].positions.values()] == [True, True]


async def test_ruling_dialog_shows_text_of_user_finding():
    debate = Debate().submit_reply("local").submit_reply("codex")
    debate.record_events(FindingAdded(path="app.py", line=2, text="Title\nMy argument."))
    async with run_app(debate, size=(80, 24)) as driver:
        await driver.press_keys("d")
        await driver.wait_for_text("Your finding", "My argument.", within="#user-position")
        await driver.press_keys("W", "ctrl+s")
        await driver.wait_until(lambda: debate["U1"].status == "agreed", "the ruling")


@pytest.mark.parametrize(("keys", "expected_label"), [((), "[ ] C1 (minor)"), (("space",), "[✓] C1 (minor)")])
async def test_implement_dialog_offers_minor_finding_unchecked(keys, expected_label):
    debate = (
        Debate(program="codex").submit_reply("local").submit_reply("codex", findings=[create_finding("C1", "minor")])
    )
    debate.submit_reply("local", positions=[create_position("C1", "valid", "minor")]).record_pause_or_finish()
    async with run_app(debate) as driver:
        await driver.press_keys("i", *keys)
        await driver.wait_for_text(expected_label)


async def test_deadlock_dialog_rules_on_disputed_user_finding():
    debate = Debate(max_rounds=2).submit_reply("local").submit_reply("codex")
    debate.record_events(FindingAdded(path="app.py", line=2, text="Title\nMy argument."))
    while not debate.is_pause_or_finish_due:
        side = debate.next_sides[0]
        debate.submit_reply(side, positions=[create_position("U1", "invalid" if side == "local" else "valid")])
    debate.record_pause_or_finish()
    async with run_app(debate, size=(80, 24)) as driver:
        await driver.wait_for_text("Deadlock after", "Your finding", "My argument.")
        await driver.press_keys("L")
        await driver.wait_for_text("ruled: dismissed")

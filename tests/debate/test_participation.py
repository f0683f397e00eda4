"""The rules for the user's own findings and questions."""

import pytest

from codex_review.debate import events
from codex_review.debate.attention import get_downgraded_findings, get_remaining_work, get_unanswered_questions
from codex_review.debate.events import Noted
from codex_review.debate.scheduler import FinishStep, PauseStep, get_unread_question_ids
from codex_review.debate.verdict import get_exit_code
from codex_review.errors import InvalidInputError
from support.debates import Debate, create_duplicate_position, create_finding, create_position


def add_finding(debate, text="The count can be 0.\nAn empty list has none.", **fields):
    return debate.record_events(events.FindingAdded(path="app.py", line=2, text=text, **fields))


def ask_question(debate, finding_id="C1", **fields):
    return debate.record_events(events.Asked(id=finding_id, **{"text": "Why?", **fields}))


def submit_answer(debate, side, finding_id="C1", **fields):
    return debate.submit_reply(side, answers=[{"id": finding_id, "text": f"From {side}."}], **fields)


def submit_positions(debate, position):
    for _ in range(2):
        debate.submit_reply(debate.next_sides[0], positions=[position])
    return debate


def create_agreed_debate():
    debate = Debate(max_rounds=2, contracts=False).submit_blind_reviews(codex=[create_finding("C1")])
    return debate.submit_cross_examination(local=[create_position("C1")]).record_pause_or_finish()


def create_paused_debate():
    debate = Debate(max_rounds=2, contracts=False).submit_blind_reviews(codex=[create_finding("C1")])
    return debate.submit_cross_examination(local=[create_position("C1", "invalid")]).record_pause_or_finish()


def create_concluded_debate():
    return create_paused_debate().record_events(events.Concluded()).record_pause_or_finish()


@pytest.mark.parametrize("create_debate", [create_agreed_debate, create_concluded_debate])
@pytest.mark.parametrize("severity", ["major", "suggestion"])
def test_finding_added_at_the_round_limit_gets_both_positions(create_debate, severity):
    debate = submit_positions(add_finding(create_debate(), severity=severity), create_position("U1", severity=severity))
    assert debate["U1"].agreement == "confirmed"
    assert debate["U1"].title == "The count can be 0."
    assert debate.next_step == FinishStep()


def test_finding_that_both_sides_reject_is_listed_with_both_reasons():
    debate = add_finding(create_agreed_debate(), severity="minor")
    [downgraded] = get_downgraded_findings(submit_positions(debate, create_position("U1", "invalid")).state)
    assert downgraded.finding.status == "withdrawn"
    assert downgraded.reasons == {"local": "Reason on U1.", "codex": "Reason on U1."}


def test_merge_keeps_the_threads_and_waits_for_the_other_side():
    debate = ask_question(add_finding(create_agreed_debate()), "U1", sides=("codex",))
    submit_answer(debate, "codex", "U1", positions=[create_duplicate_position("U1", "C1")])
    assert debate["C1"].raised_by == ("codex", "user")
    assert [message.text for message in debate["C1"].thread] == ["Why?", "From codex."]
    assert debate["C1"].pending_sides == ("local",)


@pytest.mark.parametrize(
    ("create_debate", "expected_step"),
    [
        (create_agreed_debate, FinishStep()),
        (create_concluded_debate, FinishStep()),
        (create_paused_debate, PauseStep()),
    ],
)
def test_answers_use_no_round_and_restore_the_previous_step(create_debate, expected_step):
    debate = ask_question(create_debate())
    submit_answer(debate, "local", done=False, questions=["Does that help?"])
    submit_answer(debate, "codex")
    assert [message.author for message in debate["C1"].thread] == ["user", "local", "codex"]
    assert debate.state.finding_rounds == {1, 2}
    assert debate.next_step == expected_step


@pytest.mark.parametrize("answers", [[], [{"id": "C1", "text": " "}], [{"id": "C9", "text": "Because."}]])
def test_missing_answer_is_a_validation_error(answers):
    errors = ask_question(create_agreed_debate()).validate_reply("local", answers=answers)
    assert errors == ["answers: answer the user's question on C1."]


def test_question_asked_during_an_answer_turn_gets_another_turn():
    debate = ask_question(create_agreed_debate(), sides=("codex",))
    debate.begin_turn("codex")
    submit_answer(ask_question(debate, text="And then?", sides=("codex",)), "codex")
    assert [question.text for question in debate["C1"].get_pending_questions("codex")] == ["And then?"]
    assert debate.next_sides == ("codex",)


def test_changed_position_in_an_answer_reopens_the_finding():
    debate = ask_question(create_agreed_debate(), sides=("codex",))
    submit_answer(debate, "codex", positions=[create_position("C1", "invalid")])
    assert debate["C1"].is_disputed


def test_question_on_a_dismissed_finding_leaves_it_dismissed():
    debate = create_agreed_debate().record_events(events.Ruled(id="C1", severity=None))
    submit_answer(ask_question(debate, sides=("local",)), "local").record_pause_or_finish()
    assert get_exit_code(debate.state, "major") == 0
    assert not get_remaining_work(debate.state)


@pytest.mark.parametrize(
    ("decision", "expected_message"),
    [
        (events.FindingAdded(path="app.py", line=2, text=" \n"), "The finding is empty"),
        (events.Asked(id="C1", text="x" * 20_001), "over the limit of 20,000"),
        (events.Asked(id="C1", text="Why?", sides=()), "no recipient"),
        (events.Asked(id="C9", text="Why?"), "no finding C9"),
    ],
)
def test_invalid_decision_names_the_cause(decision, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        create_agreed_debate().record_events(decision)


def test_plan_review_rejects_a_finding():
    with pytest.raises(InvalidInputError, match="plan review"):
        add_finding(Debate(mode="plan"))


def test_agreed_serious_finding_is_remaining_work():
    assert get_remaining_work(create_agreed_debate().state).fix_count == 1


def test_agent_question_is_unanswered_until_the_other_side_replies():
    debate = Debate().submit_reply("local", questions=["Is 0 possible?"]).submit_reply("codex")
    assert [question.text for question in get_unanswered_questions(debate.state)] == ["Is 0 possible?"]


def create_debate_with_question():
    debate = Debate().submit_reply("local").submit_reply("codex", questions=["Is 0 possible?"])
    (question_id,) = get_unread_question_ids(debate.state, "local")
    return debate, question_id


def test_answer_of_the_other_agent_closes_a_question():
    debate, question_id = create_debate_with_question()
    debate.submit_reply("local", answers=[{"id": question_id, "text": "No caller passes 0."}])
    assert get_unanswered_questions(debate.state) == []
    assert "No caller passes 0." in debate.state.log[-1].message


def test_question_that_the_other_agent_skips_stays_unanswered_until_a_note():
    debate, _ = create_debate_with_question()
    debate.submit_reply("local", message="The code does not say.")
    assert [question.text for question in get_unanswered_questions(debate.state)] == ["Is 0 possible?"]
    assert get_unanswered_questions(debate.record_events(Noted(text="It is not.")).state) == []

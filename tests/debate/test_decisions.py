import pytest

from codex_review.debate import events
from codex_review.debate.decisions import create_ruling_for_side
from codex_review.debate.scheduler import FinishStep
from codex_review.debate.verdict import get_exit_code
from codex_review.errors import InvalidInputError
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position


def dispute_until_round_limit(debate):
    while debate.next_sides:
        [side] = debate.next_sides
        stance = {"local": "invalid", "codex": "valid"}[side]
        debate.submit_reply(side, positions=[create_position("C1", stance)])
    return debate.record_pause_or_finish()


def create_deadlocked_debate(**start_fields):
    return dispute_until_round_limit(Debate(**start_fields).submit_blind_reviews(codex=[create_finding("C1")]))


def test_dispute_pauses_after_codex_reply_in_round_10():
    debate = create_deadlocked_debate()
    assert debate.state.is_paused
    assert debate.state.round == 10
    assert debate.state.last_side == "codex"
    assert dispute_until_round_limit(debate.record_events(events.Continued())).state.round == 20


def test_concluded_finding_is_unresolved_until_review_is_reopened():
    debate = create_deadlocked_debate(max_rounds=2).record_events(events.Concluded()).record_pause_or_finish()
    assert debate["C1"].status == "unresolved"
    assert get_exit_code(debate.state, "major") == 3
    assert get_exit_code(debate.state, "never") == 0
    assert debate.record_events(events.Reopened())["C1"].status == "open"
    assert debate.state.is_paused


def test_concluded_review_takes_turns_only_for_contract_of_upheld_finding():
    debate = create_deadlocked_debate(max_rounds=2)
    debate.record_events(create_ruling_for_side(debate["C1"], "codex"), events.Concluded())
    debate.submit_reply("local", contracts=[create_draft("C1")], positions=[create_position("C1", "invalid")])
    debate.submit_reply(
        "codex", contract_positions=[create_judgement("C1")], findings=[create_finding("C2")]
    ).record_pause_or_finish()
    assert debate["C1"].agreement == "ruled"
    assert debate["C2"].status == "unresolved"
    assert debate.state.contracts["C1"].status == "approved"


def test_ruling_can_be_undone_until_it_is_sent():
    debate = (
        Debate()
        .submit_blind_reviews(codex=[create_finding("C1"), create_finding("C2")])
        .record_events(events.Ruled(id="C1", severity=None))
    )
    assert debate["C1"].status == "dismissed"
    assert debate.record_events(events.RulingUndone(id="C1"))["C1"].status == "open"
    debate.record_events(events.Ruled(id="C1", severity=None)).begin_turn("local")
    for decision in (events.RulingUndone(id="C1"), events.Ruled(id="C1", severity="major")):
        with pytest.raises(InvalidInputError, match="final"):
            debate.record_events(decision)


def test_ruling_overrides_reply_in_progress():
    debate = Debate().submit_blind_reviews(codex=[create_finding("C1")])
    debate.begin_turn("local")
    debate.record_events(events.Ruled(id="C1", severity=None, reason="By design."))
    debate.submit_reply("local", positions=[create_position("C1")], contracts=[create_draft("C1")])
    assert debate["C1"].status == "dismissed"
    assert debate.state.contracts == {}
    assert debate.next_step == FinishStep()


@pytest.mark.parametrize(
    ("decision", "expected_message"),
    [
        (events.Ruled(id="C9", severity=None), "no finding C9"),
        (events.ContractRuled(id="C1", choice="local"), "no contract"),
        (events.RulingUndone(id="C1"), "no ruling"),
        (events.Noted(text=" "), "empty"),
        (events.Continued(), "not paused at a round limit"),
        (events.Reopened(), "no unresolved finding or contract"),
        (events.PlanDecided(verdict="approved"), "no finished plan"),
    ],
)
def test_invalid_decision_raises_error_with_cause(decision, expected_message):
    with pytest.raises(InvalidInputError, match=expected_message):
        Debate().submit_blind_reviews(codex=[create_finding("C1")]).record_events(decision)


@pytest.mark.parametrize(
    ("threshold", "exit_code"), [("critical", 0), ("major", 0), ("minor", 1), ("suggestion", 1), ("never", 0)]
)
def test_agreed_finding_exits_with_code_1_only_at_or_above_threshold(threshold, exit_code):
    debate = (
        Debate()
        .submit_blind_reviews(codex=[create_finding("C1", "minor")])
        .submit_reply("local", positions=[create_position("C1", "valid", "minor")])
    )
    assert get_exit_code(debate.state, threshold) == 130
    assert get_exit_code(debate.record_pause_or_finish().state, threshold) == exit_code

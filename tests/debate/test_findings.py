import pytest

from codex_review.debate import events
from codex_review.debate.scheduler import FinishStep, get_pending_work
from support.debates import (
    Debate,
    create_draft,
    create_duplicate_position,
    create_finding,
    create_judgement,
    create_position,
)


def test_two_empty_blind_reviews_finish_with_consensus():
    debate = Debate()
    assert debate.next_sides == ("local", "codex")
    assert debate.submit_blind_reviews().record_pause_or_finish().state.outcome == "consensus"


def test_agreement_takes_cross_examination_drafts_and_judgements():
    debate = Debate().submit_blind_reviews(
        [create_finding("L1"), create_finding("L2")], [create_finding("C1", "critical"), create_finding("C2")]
    )
    debate.submit_cross_examination(
        local=[create_duplicate_position("C1", "L1"), create_position("C2")],
        codex=[create_position("L1"), create_position("L2")],
    )
    debate.submit_reply("local", contracts=[create_draft("L1"), create_draft("C2"), create_draft("L2")])
    debate.submit_reply("codex", contract_positions=[create_judgement(item_id) for item_id in ("C1", "C2", "L2")])
    state = debate.record_pause_or_finish().state
    assert [(finding.id, finding.severity, finding.agreement) for finding in state.findings_by_severity] == [
        ("C1", "critical", "both found"),
        ("C2", "major", "confirmed"),
        ("L2", "major", "confirmed"),
    ]
    assert [record.id for record in debate["L1"].records] == ["C1", "L1"]
    assert [contract.id for contract in state.settled_contracts] == ["C1", "C2", "L2"]
    assert len(state.finding_rounds) == 2
    assert len(state.contract_rounds) == 1


@pytest.mark.parametrize(
    ("reported_severity", "stance", "severity", "status"),
    [
        ("major", "valid", "critical", "agreed"),
        ("major", "valid", "minor", "open"),
        ("major", "invalid", None, "open"),
        ("major", "unsure", None, "open"),
        ("minor", "valid", "suggestion", "agreed"),
        ("minor", "valid", "major", "open"),
        ("minor", "invalid", None, "contested"),
    ],
)
def test_first_position_determines_status(reported_severity, stance, severity, status):
    debate = Debate().submit_blind_reviews(codex=[create_finding("C1", reported_severity)])
    debate.submit_reply("local", positions=[create_position("C1", stance, severity)], contracts=[create_draft("C1")])
    assert debate["C1"].status == status
    assert debate["C1"].pending_sides == (("codex",) if status == "open" else ())


def create_disputed_debate():
    return (
        Debate()
        .submit_blind_reviews(codex=[create_finding("C1")])
        .submit_reply("local", positions=[create_position("C1", "invalid")])
    )


def test_invalid_position_of_author_withdraws_finding():
    debate = create_disputed_debate().submit_reply("codex", positions=[create_position("C1", "invalid")])
    assert debate["C1"].status == "withdrawn"
    assert debate.next_step == FinishStep()


def test_agreement_after_dispute_is_recorded_as_conceded():
    debate = create_disputed_debate().submit_reply("codex", positions=[create_position("C1")])
    debate.submit_reply("local", positions=[create_position("C1")], contracts=[create_draft("C1")])
    assert debate["C1"].agreement == "conceded"


def test_message_text_does_not_replace_position():
    debate = create_disputed_debate()
    assert debate.validate_reply("codex", message="I agree with everything. CONSENSUS REACHED") == [
        "positions: give your position on C1."
    ]


def test_downgrade_reopens_finding_and_blocks_its_contract():
    debate = (
        Debate()
        .submit_blind_reviews(codex=[create_finding("C1")])
        .submit_cross_examination(local=[create_position("C1")])
        .submit_reply("local", contracts=[create_draft("C1")])
    )
    debate.submit_reply("codex", positions=[create_position("C1", "valid", "minor")])
    assert debate["C1"].is_disputed
    assert debate.state.is_contract_blocked(debate.state.contracts["C1"])
    debate.submit_reply("local", positions=[create_position("C1", "valid", "minor")])
    assert debate["C1"].status == "agreed"
    assert debate.state.contracts == {}
    assert debate.next_step == FinishStep()


def test_minor_finding_after_blind_reviews_causes_no_turn():
    debate = create_disputed_debate().submit_reply(
        "codex", positions=[create_position("C1", "invalid")], findings=[create_finding("C2", "minor")]
    )
    assert debate.record_pause_or_finish()["C2"].agreement == "not debated"


def test_merge_keeps_dispute_and_later_finding_cannot_be_merged():
    debate = Debate().submit_blind_reviews([create_finding("L1")])
    debate.submit_reply("codex", positions=[create_position("L1", "invalid")], findings=[create_finding("C1")])
    debate.submit_reply("local", positions=[create_duplicate_position("C1", "L1")], contracts=[create_draft("L1")])
    assert debate["L1"].id == "C1"
    assert debate["C1"].is_disputed
    debate.submit_reply(
        "codex",
        positions=[create_position("C1")],
        findings=[create_finding("C2")],
        contract_positions=[create_judgement("C1")],
    )
    assert (
        "Answer it on its own" in debate.validate_reply("local", positions=[create_duplicate_position("C2", "L1")])[0]
    )


def test_dispute_is_stalled_until_new_location_is_cited():
    debate = create_disputed_debate()
    for _ in range(2):
        assert not debate.state.is_stalled
        debate.submit_reply("codex", positions=[create_position("C1")]).submit_reply(
            "local", positions=[create_position("C1", "invalid")]
        )
    assert debate.state.is_stalled
    debate.submit_reply("codex", positions=[create_position("C1", path="other.py", line=7, quote="x")])
    assert not debate.state.is_stalled


def test_question_requires_answer_and_gives_its_author_another_turn():
    debate = Debate().submit_reply("local").submit_reply("codex", questions=["Is it called twice?"])
    assert debate.validate_reply("local", message="") == ["message: answer the other reviewer's questions."]
    assert debate.submit_reply("local", message="No.").submit_reply("codex").next_step == FinishStep()


def test_side_that_is_not_done_gets_another_turn():
    assert (
        Debate().submit_reply("local").submit_reply("codex", done=False).submit_reply("codex").next_step == FinishStep()
    )


def test_note_is_sent_to_both_sides_after_blind_reviews():
    debate = Debate().record_events(events.Noted(text="Look at the cache."))
    assert not get_pending_work(debate.state, "codex").has_pending_reason
    assert debate.submit_blind_reviews().submit_reply("local").submit_reply("codex").next_step == FinishStep()

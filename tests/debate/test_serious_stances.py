"""While either agent holds a finding valid and serious, only the user can close or downgrade it."""

import pytest

from codex_review.debate import events
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.verdict import get_exit_code
from support.debates import (
    Debate,
    create_draft,
    create_duplicate_position,
    create_finding,
    create_judgement,
    create_position,
)


def create_recheck(severity, ruled_severity, **start_fields):
    previous_debate = (
        Debate()
        .submit_blind_reviews(codex=[create_finding("C1", severity)])
        .record_events(events.Ruled(id="C1", severity=ruled_severity))
    )
    return Debate(
        mode="recheck", inherited_findings=tuple(get_inherited_findings(previous_debate.state)), **start_fields
    )


def withdraw_escalated_finding():
    debate = Debate().submit_blind_reviews(codex=[create_finding("C1", "minor")])
    debate.submit_reply("local", positions=[create_position("C1", "valid", "critical")])
    debate.submit_reply("local", contracts=[create_draft("C1")])
    return debate.submit_reply("codex", positions=[create_position("C1", "invalid")])


def reject_and_raise(local_severity):
    """Codex rejects L1 and raises a critical C1. It is the local agent's turn."""
    debate = Debate().submit_blind_reviews([create_finding("L1", local_severity)])
    return debate.submit_reply(
        "codex", positions=[create_position("L1", "invalid")], findings=[create_finding("C1", "critical")]
    )


def test_author_cannot_withdraw_a_finding_that_the_other_side_holds_serious():
    debate = withdraw_escalated_finding()
    assert debate["C1"].status == "open"
    assert debate["C1"].severity == "critical"
    assert debate.next_sides == ("local",)


@pytest.mark.parametrize("position", [create_position("C1", "invalid"), create_position("C1", "valid", "minor")])
def test_withdrawal_takes_effect_once_no_side_holds_the_finding_serious(position):
    assert withdraw_escalated_finding().submit_reply("local", positions=[position])["C1"].status == "withdrawn"


@pytest.mark.parametrize("severity", ["critical", "minor"])
@pytest.mark.parametrize("stance", ["valid", "unsure"])
def test_inherited_finding_that_only_one_side_calls_fixed_is_unresolved_and_inherited_again(severity, stance):
    debate = create_recheck(severity, severity, max_rounds=2)
    positions = {"local": create_position("C1", "invalid"), "codex": create_position("C1", stance, "minor")}
    while debate.next_sides:
        debate.submit_reply(debate.next_sides[0], positions=[positions[debate.next_sides[0]]])
    state = debate.record_pause_or_finish().record_events(events.Concluded()).record_pause_or_finish().state
    assert get_exit_code(state, "major") == 3
    assert [inherited.finding.id for inherited in get_inherited_findings(state)] == ["C1"]


@pytest.mark.parametrize("severity", ["minor", "major"])
def test_merge_keeps_the_other_sides_serious_stance_and_asks_that_side(severity):
    debate = reject_and_raise("major").submit_reply(
        "local", positions=[create_duplicate_position("C1", "L1", severity)], contracts=[create_draft("L1")]
    )
    assert debate["C1"].severity == "critical"
    assert debate["C1"].pending_sides == ("codex",)


def test_merge_keeps_the_merging_sides_serious_stance():
    debate = Debate().submit_blind_reviews([create_finding("L1", "critical")], [create_finding("C1", "minor")])
    debate.submit_cross_examination(
        [create_duplicate_position("C1", "L1", "minor")], [create_position("L1", "valid", "minor")]
    )
    assert debate["L1"].status == "open"
    assert debate["L1"].severity == "critical"


def test_merging_side_can_downgrade_its_own_finding_with_a_position():
    debate = Debate().submit_blind_reviews([create_finding("L1", "critical")], [create_finding("C1", "minor")])
    debate.submit_cross_examination(
        local=[create_duplicate_position("C1", "L1", "minor"), create_position("L1", "valid", "minor")],
        codex=[create_position("L1", "valid", "minor")],
    )
    assert debate["L1"].status == "agreed"
    assert debate["L1"].severity == "minor"


@pytest.mark.parametrize("slice_step", [1, -1])
def test_serious_stance_takes_precedence_when_reply_answers_both_ids_of_merged_finding(slice_step):
    debate = reject_and_raise("major").submit_reply(
        "local", positions=[create_duplicate_position("C1", "L1")], contracts=[create_draft("L1")]
    )
    positions = [create_position("C1", "valid", "critical"), create_position("L1", "invalid")][::slice_step]
    debate.submit_reply("codex", positions=positions, contract_positions=[create_judgement("C1")])
    assert debate["C1"].status == "agreed"
    assert debate["C1"].severity == "critical"


@pytest.mark.parametrize(("ruled_id", "other_id"), [("L1", "C1"), ("C1", "L1")])
@pytest.mark.parametrize("ruled_severity", ["minor", "major"])
def test_ruling_does_not_extend_to_a_more_severe_duplicate(ruled_id, other_id, ruled_severity):
    debate = Debate().submit_blind_reviews([create_finding("L1", "critical")], [create_finding("C1", "critical")])
    debate.begin_turn("local")
    debate.record_events(events.Ruled(id=ruled_id, severity=ruled_severity))
    debate.submit_cross_examination([create_duplicate_position("C1", "L1", "minor")], [create_position("L1")])
    assert debate[other_id].ruling is None
    assert debate[other_id].severity == "critical"


def test_ruling_extends_to_an_equally_severe_duplicate():
    debate = (
        Debate()
        .submit_blind_reviews([create_finding("L1")], [create_finding("C1")])
        .record_events(events.Ruled(id="L1", severity="major"))
    )
    debate.submit_reply("local", positions=[create_duplicate_position("C1", "L1")], contracts=[create_draft("L1")])
    assert debate["C1"].agreement == "ruled"


def test_contract_ruling_does_not_extend_to_a_more_severe_duplicate():
    debate = (
        Debate().submit_blind_reviews([create_finding("L1")]).submit_cross_examination(codex=[create_position("L1")])
    )
    debate.submit_reply("local", contracts=[create_draft("L1")])
    findings = [create_finding("C1", "critical")]
    debate.submit_reply(
        "codex",
        positions=[create_position("L1")],
        contract_positions=[create_judgement("L1", "counter")],
        findings=findings,
    )
    debate.record_events(events.ContractRuled(id="L1", choice="local"))
    debate.submit_reply(
        "local", positions=[create_duplicate_position("C1", "L1", "critical")], contracts=[create_draft("C1")]
    )
    assert debate.state.contracts["C1"].pending_side == "codex"


@pytest.mark.parametrize("severity", ["minor", "critical"])
def test_finding_with_the_title_of_a_dismissed_one_is_debated(severity):
    debate = create_recheck("minor", None).submit_blind_reviews(
        codex=[create_finding("C2", severity, title="Problem C1")]
    )
    assert debate["C2"].status == "open"


def test_closed_finding_that_is_rated_serious_after_the_last_round_is_unresolved():
    debate = Debate(max_rounds=2).submit_blind_reviews(codex=[create_finding("C1", "minor"), create_finding("C2")])
    debate.submit_reply(
        "local", positions=[create_position("C1", "invalid"), create_position("C2", "invalid")]
    ).record_pause_or_finish()
    debate.record_events(events.Ruled(id="C2", severity="major"), events.Concluded()).submit_reply(
        "local", contracts=[create_draft("C2")]
    )
    debate.submit_reply(
        "codex", positions=[create_position("C1", "valid", "critical")], contract_positions=[create_judgement("C2")]
    )
    assert debate.record_pause_or_finish()["C1"].status == "unresolved"
    assert debate["C1"].severity == "critical"

"""The rules for reproductions and edits. All results are scripted."""

import pytest

from codex_review.debate import events
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.scheduler import EvaluationStep, FinishStep, get_requested_reproduction_ids
from support.debates import (
    Debate,
    create_draft,
    create_duplicate_position,
    create_edit,
    create_finding,
    create_judgement,
    create_position,
    create_reproduction,
)

OTHER_EDIT = create_edit(new="return count and total / count")
OTHER_TEST = create_reproduction("C1", command=["python3", "-B", "check_mean.py"])
EDITS_ERROR = "With the edits, the test fails with exit code 1."


def create_debate(local_stance="valid", **start_fields):
    """Return a debate after round 2, in which Local gave `local_stance` on C1."""
    debate = Debate(**{"run_tests": True, **start_fields}).submit_blind_reviews(codex=[create_finding("C1")])
    return debate.submit_cross_examination(local=[create_position("C1", local_stance)])


def submit_draft(debate, edit=None, reproduction=None, **reply_fields):
    draft = create_draft("C1", sketch="", edits=[edit or create_edit()])
    reproductions = [reproduction or create_reproduction("C1")]
    return debate.submit_reply("local", contracts=[draft], reproductions=reproductions, **reply_fields)


def create_tested_debate(state, **evidence_fields):
    return submit_draft(create_debate()).submit_evidence("C1", state, **evidence_fields)


def create_countered_debate():
    debate = create_tested_debate("fix_verified")
    return debate.submit_reply("codex", contract_positions=[create_judgement("C1", "counter")])


def create_dispute_with_codex_test(state):
    debate = create_debate("invalid")
    debate.submit_reply("codex", positions=[create_position("C1")], reproductions=[create_reproduction("C1")])
    return debate.submit_evidence("C1", state)


def create_recheck(state, stance):
    """Return a recheck whose stored test ended in `state`, after both sides gave the blind `stance` on C1."""
    previous = create_tested_debate("fix_verified").submit_reply("codex", contract_positions=[create_judgement("C1")])
    debate = Debate(mode="recheck", run_tests=True, inherited_findings=get_inherited_findings(previous.state))
    debate.submit_evidence("C1", state)
    for side in ("local", "codex"):
        debate.submit_reply(side, positions=[create_position("C1", stance)])
    return debate


def test_reproductions_are_ignored_in_rounds_1_and_2():
    debate, reproductions = Debate(run_tests=True), [create_reproduction("C1")]
    debate.submit_reply("local").submit_reply("codex", findings=[create_finding("C1")], reproductions=reproductions)
    debate.submit_reply("local", positions=[create_position("C1", "invalid")], reproductions=reproductions)
    assert debate.state.finding_evidence == {}


def test_judge_cannot_send_a_test_for_an_agreed_finding():
    debate = create_tested_debate("fix_verified")
    debate.submit_reply("codex", contract_positions=[create_judgement("C1")], reproductions=[OTHER_TEST])
    assert debate.next_step == FinishStep()


def test_test_in_a_dispute_is_requested_once_from_each_side():
    assert get_requested_reproduction_ids(create_debate("invalid").state, "codex") == ["C1"]
    state = create_dispute_with_codex_test("reproduced").state
    assert get_requested_reproduction_ids(state, "local") == []


@pytest.mark.parametrize("state", ["not_reproduced", "inconclusive"])
def test_opposing_test_does_not_replace_a_reproduction(state):
    debate = create_dispute_with_codex_test("reproduced")
    debate.submit_reply("local", positions=[create_position("C1", "invalid")], reproductions=[OTHER_TEST])
    assert debate.submit_evidence("C1", state).state.evidence["C1"].state == "reproduced"


def test_passing_test_gives_the_side_that_disputes_the_finding_no_retry():
    debate = create_debate("invalid").submit_reply("codex", positions=[create_position("C1")])
    debate.submit_reply("local", positions=[create_position("C1", "invalid")], reproductions=[OTHER_TEST])
    assert debate.submit_evidence("C1", "not_reproduced").next_sides == ("codex",)


def test_codex_gets_a_second_attempt_in_a_dispute():
    assert create_dispute_with_codex_test("inconclusive").next_sides == ("codex",)


def test_edits_run_against_the_other_sides_test():
    debate = create_dispute_with_codex_test("reproduced")
    debate.submit_reply("local", positions=[create_position("C1")], contracts=[create_draft("C1", edits=[OTHER_EDIT])])
    assert debate.submit_evidence("C1", "fix_verified").state.evidence["C1"].author == "codex"


def test_fix_is_not_verified_while_another_test_rejects_its_edits():
    debate = create_dispute_with_codex_test("reproduced")
    submit_draft(debate, reproduction=OTHER_TEST, positions=[create_position("C1")])
    debate.submit_evidence("C1", "reproduced", edits_error=EDITS_ERROR).submit_evidence("C1", "fix_verified")
    assert debate.state.evidence["C1"].state == "reproduced"


def test_passing_test_reopens_an_agreed_finding_until_both_sides_answer():
    debate = create_tested_debate("not_reproduced")
    assert debate.validate_reply("local") == ["positions: give your position on C1."]
    debate.submit_reply("local", positions=[create_position("C1")])
    assert debate["C1"].status == "open"
    debate.submit_reply("codex", positions=[create_position("C1")], contract_positions=[create_judgement("C1")])
    assert debate["C1"].status == "agreed"


def test_reopened_finding_is_withdrawn_only_by_both_sides():
    debate = create_tested_debate("not_reproduced").submit_reply("local", positions=[create_position("C1", "invalid")])
    assert debate["C1"].status == "open"
    assert debate.submit_reply("codex", positions=[create_position("C1", "invalid")])["C1"].status == "withdrawn"


def test_finding_reopens_only_once():
    debate = create_tested_debate("not_reproduced").submit_reply("local", positions=[create_position("C1")])
    judgements = [create_judgement("C1", "counter")]
    debate.submit_reply("codex", positions=[create_position("C1")], contract_positions=judgements)
    submit_draft(debate, reproduction=OTHER_TEST).submit_evidence("C1", "not_reproduced")
    assert debate["C1"].status == "agreed"


@pytest.mark.parametrize(
    "ruling", [events.Ruled(id="C1", severity="major"), events.ContractRuled(id="C1", choice="local")]
)
def test_passing_test_does_not_reopen_a_ruling(ruling):
    debate = submit_draft(create_debate()).record_events(ruling).submit_evidence("C1", "not_reproduced")
    assert debate["C1"].debate_status == "agreed"


def test_inconclusive_test_does_not_change_the_finding():
    assert create_tested_debate("inconclusive")["C1"] == create_debate()["C1"]


@pytest.mark.parametrize(("state", "edits_error"), [("inconclusive", ""), ("reproduced", EDITS_ERROR)])
def test_author_gets_one_more_attempt_in_the_same_round(state, edits_error):
    debate = create_tested_debate(state, edits_error=edits_error)
    submit_draft(debate, OTHER_EDIT, OTHER_TEST).submit_evidence("C1", state, edits_error=edits_error)
    debate.submit_reply("codex", contract_positions=[create_judgement("C1", "counter")])
    assert [entry.round for entry in debate.state.log[-3:]] == [3, 3, 3]
    submit_draft(debate).submit_evidence("C1", state, edits_error=edits_error)
    assert debate.next_sides == ("codex",)


def test_author_may_decline_the_second_attempt():
    assert create_tested_debate("inconclusive").submit_reply("local").next_sides == ("codex",)


def test_redraft_with_the_same_edits_and_test_is_not_run_again():
    debate = submit_draft(create_countered_debate())
    assert debate.next_sides == ("codex",)
    assert debate.state.evidence["C1"].state == "fix_verified"


def test_redraft_with_other_edits_loses_the_verified_fix_and_runs_again():
    debate = submit_draft(create_countered_debate(), OTHER_EDIT)
    assert debate.state.evidence["C1"].state == "reproduced"
    assert debate.state.evidence["C1"].after is None
    assert debate.next_step == EvaluationStep()


def test_new_test_revokes_the_approval_of_its_contract():
    debate = create_tested_debate("fix_verified")
    debate.submit_reply("codex", contract_positions=[create_judgement("C1")], questions=["Why this test?"])
    debate.submit_reply("local", reproductions=[OTHER_TEST])
    assert debate.state.contracts["C1"].status == "open"


@pytest.mark.parametrize("choice", ["codex", "own"])
def test_ruling_against_the_draft_drops_the_edits_and_undoing_it_runs_them_again(choice):
    debate = create_countered_debate().record_events(events.ContractRuled(id="C1", choice=choice, text="Raise."))
    assert debate.state.evidence["C1"].state == "reproduced"
    assert debate.state.evidence["C1"].edits == ()
    assert debate.state.pending_test_ids == ()
    assert debate.record_events(events.RulingUndone(id="C1", is_contract=True)).state.pending_test_ids == ("C1",)


def test_merge_keeps_the_evidence_under_the_merged_id():
    debate = Debate(run_tests=True).submit_blind_reviews(local=[create_finding("L1")])
    debate.submit_cross_examination(codex=[create_position("L1")])
    drafts = [create_draft("L1", edits=[create_edit()])]
    debate.submit_reply("local", contracts=drafts, reproductions=[create_reproduction("L1")])
    debate.submit_evidence("L1", "fix_verified")
    debate.submit_reply("codex", findings=[create_finding("C1")], contract_positions=[create_judgement("L1")])
    debate.submit_reply("local", positions=[create_duplicate_position("C1", "L1")])
    assert {key: evidence.state for key, evidence in debate.state.evidence.items()} == {"C1": "fix_verified"}
    assert debate.state.pending_test_ids == ()


@pytest.mark.parametrize(
    ("fields", "expected_error"),
    [
        ({"id": "C9"}, "there is no finding C9"),
        ({"files": [{"path": "a.py", "content": ""}] * 11}, "11 files, over the limit of 10"),
        ({"files": [{"path": "a.py", "content": "x" * 50_000}]}, "characters in `files`"),
        ({"command": []}, "needs a `command`"),
        ({"command": ["x" * 2001]}, "characters in `command`"),
        ({"control_command": ["x"] * 2000}, "characters in `control_command`"),
        ({"expected_output": " "}, "needs an `expected_output`"),
        ({"expected_output": "x" * 501}, "characters in `expected_output`"),
    ],
)
def test_invalid_reproduction_is_rejected_with_its_cause(fields, expected_error):
    reproductions = [create_reproduction("C1") | fields]
    (error,) = create_debate().validate_reply("local", contracts=[create_draft("C1")], reproductions=reproductions)
    assert expected_error in error


@pytest.mark.parametrize("edits", [[create_edit()] * 51, [create_edit(new="x" * 50_000)]])
def test_oversized_edits_are_rejected(edits):
    (error,) = create_debate().validate_reply("local", contracts=[create_draft("C1", edits=edits)])
    assert "over the limit" in error


@pytest.mark.parametrize(
    ("state", "stance", "expected_status"),
    [
        ("reproduced", "invalid", "unresolved"),
        ("reproduced", "valid", "agreed"),
        ("not_reproduced", "invalid", "fixed"),
        ("not_reproduced", "valid", "agreed"),
        ("inconclusive", "invalid", "fixed"),
    ],
)
def test_recheck_closes_a_finding_unless_its_stored_test_fails(state, stance, expected_status):
    debate = create_recheck(state, stance)
    assert debate["C1"].status == expected_status
    assert debate.next_step == FinishStep()


def test_ruling_closes_a_finding_whose_stored_test_fails():
    debate = create_recheck("reproduced", "invalid").record_events(events.Ruled(id="C1", severity=None, is_fixed=True))
    assert debate["C1"].status == "fixed"


def test_new_test_does_not_replace_a_failing_stored_test():
    debate = create_recheck("reproduced", "unsure")
    debate.submit_cross_examination(local=[create_position("C1", "unsure")], codex=[create_position("C1", "unsure")])
    (first_side,) = debate.next_sides
    debate.submit_reply(first_side, positions=[create_position("C1", "invalid")], reproductions=[OTHER_TEST])
    debate.submit_evidence("C1", "not_reproduced")
    debate.submit_reply(debate.next_sides[0], positions=[create_position("C1", "invalid")])
    assert debate["C1"].status == "unresolved"
    assert debate.state.evidence["C1"].state == "reproduced"

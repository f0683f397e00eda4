import pytest

from codex_review.debate import events
from codex_review.report.brief import render_implementation_brief
from codex_review.report.markdown import render_markdown_report
from support.debates import (
    Debate,
    create_draft,
    create_duplicate_position,
    create_finding,
    create_judgement,
    create_position,
)


def create_drafted_debate(**start_fields):
    return (
        Debate(**start_fields)
        .submit_blind_reviews(codex=[create_finding("C1")])
        .submit_cross_examination(local=[create_position("C1")])
        .submit_reply("local", contracts=[create_draft("C1")])
    )


def counter_until_round_limit(debate):
    while debate.submit_reply("codex", contract_positions=[create_judgement("C1", "counter")]).next_sides == ("local",):
        debate.submit_reply("local", contracts=[create_draft("C1")])
    return debate.record_pause_or_finish()


def test_changed_draft_revokes_approval():
    debate = create_drafted_debate().submit_reply(
        "codex", contract_positions=[create_judgement("C1")], questions=["Why?"]
    )
    assert debate.state.contracts["C1"].status == "approved"
    debate.submit_reply("local", contracts=[create_draft("C1", approach="Another way.")])
    assert debate.state.contracts["C1"].status == "open"
    assert debate.next_sides == ("codex",)


def test_unchanged_draft_keeps_approval():
    debate = create_drafted_debate().submit_reply(
        "codex", contract_positions=[create_judgement("C1")], questions=["Why?"]
    )
    assert debate.submit_reply("local", contracts=[create_draft("C1")]).state.contracts["C1"].status == "approved"


def test_merge_reopens_approved_contract():
    debate = (
        Debate().submit_blind_reviews([create_finding("L1")]).submit_cross_examination(codex=[create_position("L1")])
    )
    debate.submit_reply("local", contracts=[create_draft("L1")])
    debate.submit_reply(
        "codex",
        contract_positions=[create_judgement("L1")],
        findings=[create_finding("C1")],
    )
    debate.submit_reply("local", positions=[create_duplicate_position("C1", "L1")])
    assert debate.state.contracts["C1"].pending_side == "codex"


def test_contract_pauses_review_after_every_five_judgements():
    debate = counter_until_round_limit(create_drafted_debate())
    assert debate.state.contracts["C1"].judgement_count == 5
    assert len(debate.state.finding_rounds) == 2
    debate.record_events(events.Continued()).submit_reply("local", contracts=[create_draft("C1")])
    assert counter_until_round_limit(debate).state.contracts["C1"].judgement_count == 10


@pytest.mark.parametrize(
    ("choice", "outcome", "status", "approach", "sketch"),
    [
        (None, "unresolved", "unresolved", "Approach C1.", create_draft("C1")["sketch"]),
        ("local", "consensus", "ruled", "Approach C1.", create_draft("C1")["sketch"]),
        ("codex", "consensus", "ruled", "Judged C1.", "raise ValueError"),
        ("own", "consensus", "ruled", "Mine.", ""),
    ],
)
def test_ruling_at_round_limit_selects_contract_text(choice, outcome, status, approach, sketch):
    debate = counter_until_round_limit(create_drafted_debate())
    if choice:
        debate.record_events(events.ContractRuled(id="C1", choice=choice, text="Mine."))
    state = debate.record_events(events.Concluded()).record_pause_or_finish().state
    assert state.outcome == outcome
    assert state.contracts["C1"].status == status
    assert state.contracts["C1"].draft.approach == approach
    assert state.contracts["C1"].draft.sketch == sketch


STEPS = [create_draft("PLAN", files=[]), create_draft("S1"), create_draft("S2")]


def create_approved_plan_debate():
    debate = Debate(mode="plan", plan="Do it.").submit_blind_reviews().submit_reply("local", contracts=STEPS)
    return debate.submit_reply(
        "codex", contract_positions=[create_judgement(step["id"]) for step in STEPS]
    ).record_pause_or_finish()


def test_plan_without_findings_requires_draft_and_judgement():
    assert "send the updated plan" in Debate(mode="plan").submit_blind_reviews().validate_reply("local")[0]
    assert create_approved_plan_debate().state.outcome == "consensus"
    assert create_approved_plan_debate().state.plan_steps == ("PLAN", "S1", "S2")


def test_change_request_reopens_plan_but_not_unchanged_step():
    debate = create_approved_plan_debate().record_events(
        events.PlanDecided(verdict="changes", text="Drop the second step.")
    )
    debate.submit_reply("local", contracts=STEPS[:2])
    assert {step.id: step.status for step in debate.state.contracts.values()} == {"PLAN": "open", "S1": "approved"}
    debate.submit_reply("codex", contract_positions=[create_judgement("PLAN", "counter")])
    assert "cannot be used again" in debate.validate_reply("local", contracts=STEPS)[0]


def test_newly_agreed_finding_reopens_plan():
    debate = create_approved_plan_debate().record_events(events.Noted(text="Look again."))
    debate.submit_reply("local", findings=[create_finding("L1")])
    assert "judge the draft of PLAN" in debate.validate_reply("codex", positions=[create_position("L1")])[0]


def test_judgement_is_ignored_if_a_ruling_reopened_the_contract_after_the_prompt():
    debate = create_approved_plan_debate().record_events(events.Noted(text="Look again."))
    debate.submit_reply("local", findings=[create_finding("L1")]).begin_turn("codex")
    debate.record_events(events.Ruled(id="L1", severity="major"))
    debate.submit_reply("codex", positions=[create_position("L1")], contract_positions=[create_judgement("PLAN")])
    assert debate.state.contracts["PLAN"].pending_side == "codex"


def test_draft_that_the_prompt_did_not_request_gets_another_turn():
    debate = Debate().submit_blind_reviews(codex=[create_finding("C1")])
    debate.submit_cross_examination(local=[create_position("C1", "invalid")])
    debate.submit_reply("codex", positions=[create_position("C1")])
    assert debate.submit_reply("local", positions=[create_position("C1")]).next_sides == ("local",)


@pytest.mark.parametrize("choice", ["codex", "own"])
def test_brief_and_report_omit_every_field_of_rejected_draft(choice):
    ruling = events.ContractRuled(id="C1", choice=choice, text="Mine.")
    state = (
        counter_until_round_limit(create_drafted_debate())
        .record_events(ruling, events.Concluded())
        .record_pause_or_finish()
        .state
    )
    text = render_implementation_brief(state, state.settled_contracts) + render_markdown_report(state)
    rejected_fields = ["Fix C1", "Approach C1.", "Return 0.", "if not count", "No items", "mean(", "no code change"]
    assert [field for field in rejected_fields if field in text] == []


def rule_on_plan():
    """The user rules on PLAN while Codex objects to S2. It is the local agent's turn."""
    debate = Debate(mode="plan", plan="Do it.").submit_blind_reviews().submit_reply("local", contracts=STEPS)
    debate.submit_reply(
        "codex",
        contract_positions=[
            create_judgement("PLAN", "counter"),
            create_judgement("S1"),
            create_judgement("S2", "counter"),
        ],
    )
    return debate.record_events(events.ContractRuled(id="PLAN", choice="own", text="Mine."))


@pytest.mark.parametrize("steps", [STEPS[:2], [STEPS[0], STEPS[2], STEPS[1]]], ids=["dropped", "reordered"])
def test_codex_judges_the_ruled_text_of_plan_when_the_step_list_changes(steps):
    plan = rule_on_plan().submit_reply("local", contracts=steps).state.contracts["PLAN"]
    assert plan.pending_side == "codex"
    assert plan.draft.approach == "Mine."


def test_ruling_on_plan_is_kept_when_step_is_edited_or_added():
    debate = rule_on_plan().submit_reply(
        "local", contracts=[*STEPS[:2], create_draft("S3"), create_draft("S2", approach="Another way.")]
    )
    assert debate.state.contracts["PLAN"].status == "ruled"


def test_ruling_on_plan_does_not_cover_a_finding_that_is_agreed_later():
    debate = rule_on_plan().submit_reply("local", contracts=STEPS, findings=[create_finding("L1")])
    errors = debate.validate_reply(
        "codex", positions=[create_position("L1")], contract_positions=[create_judgement("S2")]
    )
    assert errors == ["contract_positions: judge the draft of PLAN."]

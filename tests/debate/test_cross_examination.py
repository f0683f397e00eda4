"""Round 2: two concurrent turns from one prompt state, with a result that is independent of their arrival order."""

from contextlib import suppress
from copy import deepcopy
from random import Random

import pytest

from codex_review.debate import events
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.scheduler import FinishStep
from codex_review.debate.turns import Failure
from codex_review.debate.types import SIDES
from codex_review.errors import InvalidInputError
from codex_review.report.json_report import render_json_report
from support.debates import (
    Debate,
    create_draft,
    create_duplicate_position,
    create_finding,
    create_judgement,
    create_position,
)
from support.random_debate import generate_decision, generate_valid_reply, run_random_debate

FAILURE = Failure(kind="server", cause="", remedy="")


def create_blind_pair(severity="major", **start_fields):
    return Debate(**start_fields).submit_blind_reviews(
        [create_finding("L1", severity)], [create_finding("C1", severity)]
    )


def get_statuses(debate):
    return {finding.id: finding.status for finding in debate.state.findings.values()}


def get_pending_sides(debate):
    return [(finding.id, finding.pending_sides) for finding in debate.state.findings.values()]


def test_both_sides_get_the_same_prompt_state():
    debate = create_blind_pair()
    prompt_state = debate.begin_turn("local")
    assert prompt_state.phase is ReviewPhase.CROSS_EXAMINATION
    assert prompt_state.round == 2
    assert debate.record_events(events.Noted(text="A note.")).begin_turn("codex") is prompt_state


def test_first_reply_has_no_effect_until_the_second_arrives():
    debate = create_blind_pair().submit_reply("codex", positions=[create_position("L1")])
    assert debate["L1"].status == "open"
    assert debate.next_sides == ("local",)
    assert not debate.state.are_findings_settled
    assert debate.submit_reply("local", positions=[create_position("C1")]).state.are_findings_settled


def test_side_without_work_is_skipped():
    assert Debate().submit_blind_reviews([create_finding("L1")]).next_sides == ("codex",)


def test_failure_of_one_side_does_not_block_the_other():
    debate = create_blind_pair()
    debate.begin_turn("local")
    assert debate.record_events(events.TurnFailed(side="local", failure=FAILURE)).next_sides == ("codex",)


def test_drafts_and_judgements_are_ignored():
    debate = create_blind_pair()
    debate.submit_reply("local", positions=[create_position("C1")], contracts=[create_draft("C1")])
    debate.submit_reply("codex", positions=[create_position("L1")], contract_positions=[create_judgement("C1")])
    assert debate.state.all_contracts == {}


def test_note_between_the_replies_reaches_both_sides_in_round_3():
    debate = create_blind_pair("minor").submit_reply("codex", positions=[create_position("L1", severity="minor")])
    debate.record_events(events.Noted(text="A note."))
    debate.submit_reply("local", positions=[create_position("C1", severity="minor")])
    debate.submit_reply("local").submit_reply("codex")
    assert [(entry.round, entry.speaker) for entry in debate.state.log[2:]] == [
        (2, "user"),
        (2, "local"),
        (2, "codex"),
        (3, "local"),
        (3, "codex"),
    ]


@pytest.mark.parametrize(
    ("local", "codex"),
    [
        (create_duplicate_position("C1", "L1"), create_position("L1")),
        (create_position("C1"), create_duplicate_position("L1", "C1")),
        (create_duplicate_position("C1", "L1"), create_duplicate_position("L1", "C1")),
    ],
    ids=["local", "codex", "both"],
)
def test_either_side_can_merge_a_duplicate(local, codex):
    debate = create_blind_pair().submit_cross_examination([local], [codex])
    assert get_statuses(debate) == {"C1": "agreed"}
    assert debate["L1"].agreement == "both found"


def test_mutual_merge_lowers_no_serious_rating():
    debate = create_blind_pair("critical").submit_cross_examination(
        [create_duplicate_position("C1", "L1", "minor")], [create_duplicate_position("L1", "C1", "minor")]
    )
    assert [position.severity for position in debate["C1"].positions.values()] == ["critical", "critical"]


@pytest.mark.parametrize("severity", ["major", "minor"])
@pytest.mark.parametrize(
    ("local", "codex"),
    [
        ([create_duplicate_position("C1", "L1")], [create_position("L1", "invalid")]),
        ([create_position("C1", "invalid")], [create_duplicate_position("L1", "C1")]),
        ([create_duplicate_position("C1", "L1")], [create_position("L1"), create_position("C1", "invalid")]),
    ],
    ids=["codex-rejects", "local-rejects", "codex-withdraws"],
)
def test_both_findings_stay_open_if_the_other_side_calls_one_invalid(local, codex, severity):
    local, codex = ([position | {"severity": severity} for position in positions] for positions in (local, codex))
    debate = create_blind_pair(severity).submit_cross_examination(local, codex)
    assert get_statuses(debate) == {"L1": "open", "C1": "open"}


def test_findings_stay_open_if_the_sides_pair_them_differently():
    debate = Debate().submit_blind_reviews([create_finding("L1")], [create_finding("C1"), create_finding("C2")])
    debate.submit_cross_examination(
        [create_duplicate_position("C1", "L1"), create_position("C2")], [create_duplicate_position("L1", "C2")]
    )
    assert get_statuses(debate) == {"L1": "open", "C1": "open", "C2": "open"}


def test_both_sides_answer_a_disputed_inherited_finding():
    previous = create_blind_pair().record_events(events.Ruled(id="C1", severity="major"))
    debate = Debate(mode="recheck", inherited_findings=tuple(get_inherited_findings(previous.state)))
    debate.submit_reply("local", positions=[create_position("C1")])
    debate.submit_reply("codex", positions=[create_position("C1", "invalid")])
    debate.submit_cross_examination([create_position("C1", "invalid")], [create_position("C1", "invalid")])
    assert debate["C1"].status == "fixed"
    assert [position.side for position in debate["C1"].position_history] == [*SIDES, *SIDES]


def test_round_limit_of_1_still_allows_the_cross_examination():
    debate = create_blind_pair("minor", max_rounds=1)
    debate.submit_cross_examination([create_position("C1", "valid", "minor")], [create_position("L1", "invalid")])
    assert debate.next_step == FinishStep()


@pytest.mark.parametrize("mode", ["code", "plan", "recheck"])
def test_result_is_independent_of_the_arrival_order(mode):
    compared_count = 0
    for seed in range(100):
        rng = Random(seed)
        inherited_findings = get_inherited_findings(run_random_debate(rng, 0.3).state) if mode == "recheck" else ()
        debate = Debate(mode=mode, inherited_findings=inherited_findings)
        for side in SIDES:
            debate.record_events(generate_valid_reply(rng, debate, side, 0.7))
        if debate.next_sides != SIDES:
            continue
        replies = {side: generate_valid_reply(rng, debate, side, 1) for side in SIDES}
        decision = generate_decision(rng, debate.state)
        interruption = rng.choice(SIDES), rng.choice(["none", "failure", "repair", "stop"])
        first, second = (
            submit_in_order(deepcopy(debate), [replies[side] for side in order], decision, interruption)
            for order in (SIDES, SIDES[::-1])
        )
        assert get_pending_sides(first) == get_pending_sides(second), seed
        assert first.next_step == second.next_step, seed
        assert render_json_report(first.state) == render_json_report(second.state), seed
        compared_count += 1
    assert compared_count > 50


def submit_in_order(debate, replies, decision, interruption):
    """Record `decision` between the two `replies`. `interruption` is a side, and the event before its reply."""
    interrupted_side, kind = interruption
    for event in replies:
        if event.side == interrupted_side:
            if kind == "failure":
                debate.record_events(events.TurnFailed(side=event.side, failure=FAILURE), events.Resumed())
            elif kind == "repair":
                debate.reject_reply(event.side, "Not JSON.")
            elif kind == "stop":
                debate.record_events(events.Stopped(), events.Resumed())
        debate.begin_turn(event.side)
        debate.record_events(event)
        if event is replies[0]:
            with suppress(InvalidInputError):
                debate.record_events(decision)
    return debate

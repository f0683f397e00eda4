"""The phase of a review, the decisions that it allows, and the next step."""

from typing import get_args

import pytest

from codex_review.debate import events
from codex_review.debate.phase import DecisionType, ReviewPhase
from codex_review.debate.scheduler import FinishStep, PauseStep, TurnStep, WaitStep
from codex_review.debate.turns import Failure
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position

ALWAYS_ALLOWED = {"ruled", "contract_ruled", "ruling_undone", "asked", "resumed"}


def create_open_debate():
    return Debate(max_rounds=2, contract_rounds=1).submit_blind_reviews(codex=[create_finding("C1")])


def create_cross_examination():
    return create_open_debate().record_events(events.TurnStarted(side="local"))


def create_debate_at_limit():
    return create_open_debate().submit_reply("local", positions=[create_position("C1", "invalid")])


def create_paused_debate():
    return create_debate_at_limit().record_pause_or_finish()


def create_concluded_debate():
    return create_paused_debate().record_events(events.Concluded())


def create_debate_paused_after_conclusion():
    debate = create_paused_debate().record_events(events.Ruled(id="C1", severity="major"), events.Concluded())
    debate.submit_reply("local", contracts=[create_draft("C1")])
    return debate.submit_reply("codex", contract_positions=[create_judgement("C1", "counter")]).record_pause_or_finish()


def create_unresolved_debate():
    return create_concluded_debate().record_pause_or_finish()


def create_consensus_debate():
    return Debate().submit_blind_reviews().record_pause_or_finish()


def create_finished_plan_debate():
    debate = Debate(mode="plan").submit_blind_reviews().submit_reply("local", contracts=[create_draft("PLAN")])
    return debate.submit_reply("codex", contract_positions=[create_judgement("PLAN")]).record_pause_or_finish()


def create_failed_debate():
    failure = Failure(kind="server", cause="", remedy="")
    return create_open_debate().record_events(events.TurnFailed(side="local", failure=failure))


@pytest.mark.parametrize(
    ("create_debate", "phase", "additional_decisions", "step"),
    [
        (Debate, ReviewPhase.BLIND, {"noted"}, TurnStep(("local", "codex"))),
        (create_open_debate, ReviewPhase.DEBATE, {"noted"}, TurnStep(("local",))),
        (create_cross_examination, ReviewPhase.CROSS_EXAMINATION, {"noted"}, TurnStep(("local",))),
        (create_failed_debate, ReviewPhase.DEBATE, {"noted"}, WaitStep()),
        (create_debate_at_limit, ReviewPhase.DEBATE, {"noted"}, PauseStep()),
        (create_paused_debate, ReviewPhase.PAUSED, {"noted", "continued", "concluded"}, WaitStep()),
        (create_concluded_debate, ReviewPhase.CONCLUDED, set(), FinishStep()),
        (create_debate_paused_after_conclusion, ReviewPhase.PAUSED, {"continued", "concluded"}, WaitStep()),
        (create_unresolved_debate, ReviewPhase.FINISHED, {"reopened"}, WaitStep()),
        (create_consensus_debate, ReviewPhase.FINISHED, {"noted"}, WaitStep()),
        (create_finished_plan_debate, ReviewPhase.FINISHED, {"noted", "plan_decided"}, WaitStep()),
    ],
)
def test_state_has_expected_phase_allowed_decisions_and_next_step(create_debate, phase, additional_decisions, step):
    debate = create_debate()
    assert debate.state.phase is phase
    expected_decisions = ALWAYS_ALLOWED | additional_decisions | (set() if debate.state.is_plan else {"finding_added"})
    assert set(filter(debate.state.is_decision_allowed, get_args(DecisionType))) == expected_decisions
    assert debate.next_step == step


def test_decision_type_lists_every_decision_event():
    event_types = {event_class.model_fields["type"].default for event_class in get_args(events.Decision)}
    assert set(get_args(DecisionType)) == event_types

"""A blind turn must receive nothing of the other side's reply, the user's notes or the user's rulings.

The first blind prompt is built before any of these exist, so it cannot expose a leak. The scenario here makes one side
repeat its blind turn after all of them are recorded, in each way that a turn can be repeated.
"""

import re

import pytest

from codex_review.agents.protocol import AgentFailure, TurnCancelled
from codex_review.debate import events as ev
from codex_review.debate.types import ID_PREFIXES, SIDES, get_other_side
from codex_review.storage import review_store
from support.debates import create_finding, create_position, create_reply
from support.review_harness import run_interactive_session, wait_for_state
from support.reviewers import Reviewers
from support.waiting import TIMEOUT_SECONDS, wait_until

BLIND_STAGES = ("first", "retried", "repaired", "restarted", "resumed")
MARKERS = ("PRIVATE title", "PRIVATE why", "PRIVATE question", "PRIVATE note", "PRIVATE ruling", "PRIVATE resume note")


def run_scenario(harness, blind_side, plan, *, has_private_data):
    """Return the normalized prompts of `blind_side` by stage, and the content of its input files at each stage."""
    other_prefix = ID_PREFIXES[get_other_side(blind_side)]
    private_reply = create_reply(
        "PRIVATE message",
        findings=[
            create_finding(f"{other_prefix}1", title="PRIVATE title", why="PRIVATE why"),
            create_finding(f"{other_prefix}2"),
        ],
        questions=["PRIVATE question"],
    )
    stages = iter((*BLIND_STAGES, "debate"))
    prompts, input_files = {}, {}

    def script_agents(side, request):
        if side != blind_side:
            return private_reply if has_private_data and not request.conversation else None
        if (stage := next(stages, None)) is None:
            return None
        input_paths = review_store.get_reviews_directory().glob("*/material/**")
        input_files[stage] = b"".join(path.read_bytes() for path in input_paths if path.is_file())
        prompts[stage] = normalize_prompt(request.prompt)
        match stage:
            case "first":
                raise AgentFailure("server", "Internal server error.", "Retry.")
            case "retried":
                # The validation error must not reveal whether the other side has a finding with this ID.
                return create_reply(positions=[create_position(f"{other_prefix}1")])
            case "repaired":
                raise AgentFailure("lost", "The conversation does not exist.", "")
            case "restarted":
                assert request.cancel_event.wait(TIMEOUT_SECONDS)
                raise TurnCancelled
        return None

    harness.reviewers = Reviewers()
    harness.before_reply = script_agents
    with run_interactive_session(harness.create_start_worker(plan=plan, is_full=True)) as session:
        wait_for_state(session, lambda state: state.failures and state.pending_blind_sides == (blind_side,))
        if has_private_data:
            session.submit_decision(ev.Noted(text="PRIVATE note"))
            session.submit_decision(ev.Ruled(id=f"{other_prefix}2", severity=None, reason="PRIVATE ruling"))
        session.submit_decision(ev.Resumed())
        wait_until(lambda: "restarted" in prompts, "the restarted turn")
    assert not session.rejected_decisions
    harness.resume_review(session.review_directory, note="PRIVATE resume note" if has_private_data else None)
    return prompts, input_files


def normalize_prompt(prompt):
    """Replace the random delimiter tags and review IDs."""
    return re.sub(r"(UNTRUSTED\[|/reviews/)[0-9a-f]{8}", r"\1random", prompt)


@pytest.mark.parametrize("plan", ["", "Round to cents."], ids=["code", "plan"])
@pytest.mark.parametrize("blind_side", SIDES)
def test_repeated_blind_turn_is_independent_of_the_other_side_and_the_user(harness, blind_side, plan):
    expected_prompts, _ = run_scenario(harness, blind_side, plan, has_private_data=False)
    prompts, input_files = run_scenario(harness, blind_side, plan, has_private_data=True)
    for stage in BLIND_STAGES:
        assert prompts[stage] == expected_prompts[stage], stage
        assert b"PRIVATE" not in input_files[stage], stage
    # The scenario reached each kind of prompt, and the private data was available to leak.
    assert plan or input_files["resumed"]  # the input files of a plan review are empty
    assert "cut short" in prompts["retried"]
    assert "not accepted" in prompts["repaired"]
    assert "cut short" in prompts["resumed"]
    assert [marker for marker in MARKERS if marker not in prompts["debate"]] == []

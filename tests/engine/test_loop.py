"""Turn scheduling, and the messages from the user."""

import threading

import pytest

from codex_review.agents.protocol import AgentFailure, TurnCancelled
from codex_review.debate import events as ev
from codex_review.debate.verdict import get_exit_code
from codex_review.storage import review_store
from support.review_harness import run_interactive_session, wait_for_state
from support.reviewers import create_disputing_reviewers, get_prompt_round
from support.waiting import TIMEOUT_SECONDS, wait_until


def test_rounds_1_and_2_run_concurrently_and_later_turns_alternate(harness):
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def wait_for_both_sides(side, request):
        if get_prompt_round(request.prompt) <= 2:
            barrier.wait()

    harness.before_reply = wait_for_both_sides
    assert harness.run_review().state.outcome == "consensus"
    assert [side for side, _ in harness.requests[4:]] == ["local", "codex"]


def test_findings_of_one_agent_stay_open_when_the_other_fails(harness):
    def fail_codex(side, request):
        if side == "codex":
            raise AgentFailure("idle", "Codex timed out.", "Retry.")

    harness.before_reply = fail_codex
    state = harness.run_review().state
    assert {finding.id: finding.status for finding in state.findings_by_severity} == {"L1": "open", "L2": "open"}
    assert state.failures["codex"].kind == "idle"


def test_files_modified_during_the_review_are_reported(harness):
    def modify_file(side, request):
        if request.conversation:
            harness.repo.write({"app.py": "edited\n"})

    harness.before_reply = modify_file
    state = harness.run_review().state
    assert state.changed_files == ("app.py",)
    assert "total / count" in state.get_finding("C1").citation.code


def test_interactive_deadlock_waits_for_user_decisions(harness):
    harness.reviewers = create_disputing_reviewers()
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.is_paused)
        assert session.state.round == 10
        session.submit_decision(ev.Ruled(id="C9", severity=None))
        session.submit_decision(ev.Ruled(id="C1", severity="critical", reason="It caused an outage in May."))
        session.submit_decision(ev.Concluded())
        wait_for_state(session, lambda state: state.is_finished)
    assert [message for _, message in session.rejected_decisions] == ["This review has no finding C9."]
    assert "It caused an outage in May." in harness.get_prompts("local")[-1]
    assert [contract.id for contract in session.state.settled_contracts] == ["C1", "L1"]


def test_retry_repeats_only_the_failed_turn(harness):
    def fail_codex_cross_examination(side, request):
        if side == "codex" and len(harness.get_prompts(side)) == 2:
            raise AgentFailure("server", "Internal server error.", "Retry.")

    harness.before_reply = fail_codex_cross_examination
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.failures)
        session.submit_decision(ev.Resumed())
        wait_for_state(session, lambda state: state.is_finished)
    assert len(harness.requests) == 7


def test_stop_cancels_the_active_turn_and_keeps_the_completed_turns(harness):
    def block_debate_turn(side, request):
        if get_prompt_round(request.prompt):
            assert request.cancel_event.wait(TIMEOUT_SECONDS)
            raise TurnCancelled

    harness.before_reply = block_debate_turn
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: not state.pending_blind_sides and state.active_sides)
    assert get_exit_code(session.state, "never") == 130
    assert len(session.state.findings) == 4


def test_web_search_stays_off_in_a_headless_review(harness):
    harness.repo.write({"notes.py": "# Works around CVE-2026-12345\n"})
    assert not harness.run_review().state.start.settings.codex.web


@pytest.mark.parametrize("is_accepted", [True, False])
def test_web_search_follows_the_answer_to_the_question(harness, is_accepted):
    harness.repo.write({"notes.py": "# Works around CVE-2026-12345\n"})
    with run_interactive_session(harness.create_start_worker()) as session:
        question = wait_until(lambda: session.question, "the question")
        session.answer_question(is_accepted)
        wait_for_state(session, lambda state: state.is_finished)
    assert "CVE-2026-12345" in question.text
    assert session.state.start.settings.codex.web is is_accepted
    assert ("You have web search" in harness.get_prompts("codex")[0]) is is_accepted


def test_stop_during_a_question_stores_no_review(harness):
    harness.repo.write({"notes.py": "# Works around CVE-2026-12345\n"})
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_until(lambda: session.question, "the question")
    assert harness.requests == []
    assert list(review_store.get_reviews_directory().iterdir()) == []

import re
from random import Random

import pytest

from codex_review.agents.protocol import AgentFailure
from codex_review.engine.session import Session
from codex_review.report.markdown import render_markdown_report
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from support.review_harness import wait_for_state
from support.reviewers import AFTER, create_disputing_reviewers, get_prompt_round


def create_failed_review(harness, round_number, failure_kind="usage_limit", **options):
    """Return the directory of a review in which Codex failed in `round_number`."""

    def fail_codex(side, request):
        if side == "codex" and get_prompt_round(request.prompt) == round_number:
            raise AgentFailure(failure_kind, "The request failed.", "Retry.")

    harness.before_reply = fail_codex
    session = harness.run_review(**options)
    assert session.state.outcome == "failed"
    harness.before_reply = lambda side, request: None
    harness.requests.clear()
    return session.review_directory


@pytest.fixture
def unresolved_review(harness):
    """The directory of a review in which finding C1 and the contract for L1 are unresolved."""
    harness.reviewers = create_disputing_reviewers(countered_ids=("L1",))
    session = harness.run_review(max_rounds=3, contract_rounds=2)
    assert session.state.outcome == "unresolved"
    return session.review_directory


def run_review_in_order(harness, first_side, **options):
    """Return the session of a review in whose cross-examination the reply of `first_side` is recorded first."""

    def wait_for_first_reply(side, request):
        if side != first_side and get_prompt_round(request.prompt) == 2:
            wait_for_state(session, lambda state: state.buffered_reply)

    session = Session("live", harness.create_start_worker(**options), is_interactive=False)
    harness.before_reply = wait_for_first_reply
    session.run_worker()
    harness.before_reply = lambda side, request: None
    assert {state.buffered_reply.side for state in session.state_history if state.buffered_reply} == {first_side}
    return session


@pytest.mark.parametrize("first_side", ["local", "codex"])
@pytest.mark.parametrize("plan", ["", "Round to cents."])
def test_resume_after_a_crash_at_any_event_neither_loses_nor_repeats_a_completed_turn(harness, plan, first_side):
    random = Random(1)
    harness.reviewers = create_disputing_reviewers(countered_ids=("L1",))
    original = run_review_in_order(harness, first_side, plan=plan, max_rounds=3, contract_rounds=2)
    expected_report = render_markdown_report(original.state)
    turn_count = len(harness.requests)
    journal_path = original.review_directory / review_store.JOURNAL_FILE_NAME
    lines = journal_path.read_bytes().splitlines(keepends=True)
    for line_count in range(1, len(lines)):
        completed_count = sum(state.event.type == "replied" for state in original.state_history[:line_count])
        for partial_length in (0, random.randrange(1, len(lines[line_count]) - 1)):
            journal_path.write_bytes(b"".join(lines[:line_count]) + lines[line_count][:partial_length])
            harness.requests.clear()
            state = harness.resume_review(original.review_directory).state
            description = f"{line_count=} {partial_length=}"
            assert render_markdown_report(state) == expected_report, description
            assert len(harness.requests) == turn_count - completed_count, description
            assert read_journal(journal_path)[-1] == state, description


def test_resume_repeats_only_the_failed_blind_review(harness):
    harness.resume_review(create_failed_review(harness, 0))
    turns = [(side, get_prompt_round(request.prompt)) for side, request in harness.requests]
    assert sorted(turns) == [("codex", 0), ("codex", 2), ("codex", 3), ("local", 2), ("local", 3)]


def test_resume_repeats_only_the_failed_cross_examination_turn(harness):
    harness.resume_review(create_failed_review(harness, 2), note="A note.")
    turns = [(side, get_prompt_round(request.prompt)) for side, request in harness.requests]
    assert turns == [("codex", 2), ("local", 3), ("codex", 3)]
    assert ["A note." in prompt for prompt in harness.get_prompts("codex")] == [False, True]


def test_resume_keeps_the_model_and_overrides_the_idle_timeout(harness):
    settings = harness.resume_review(
        create_failed_review(harness, 0, model="gpt-x"), idle_timeout=5
    ).state.start.settings
    assert settings.codex.model == "gpt-x"
    assert settings.idle_timeout == 5


def test_lost_conversation_restarts_with_the_full_history(harness):
    def lose_conversation(side, request):
        if request.conversation:
            raise AgentFailure("lost", "The conversation does not exist.", "")

    review_directory = create_failed_review(harness, 3)
    harness.before_reply = lose_conversation
    assert harness.resume_review(review_directory).state.outcome == "consensus"
    for expected_text in ("You are rejoining", "Material folder", "Why C2", "Why L2", "Approach L2"):
        assert expected_text in harness.get_prompts("codex")[-1]


def test_context_overflow_starts_a_new_conversation(harness):
    assert harness.resume_review(create_failed_review(harness, 3, "context")).state.outcome == "consensus"
    assert [request.conversation for _, request in harness.requests] == [None]


def test_headless_resume_with_modified_files_requires_despite_changes(harness):
    review_directory = create_failed_review(harness, 2)
    harness.repo.write({"app.py": "other\n"})
    error = harness.resume_review(review_directory).error
    assert error.exit_code == 2
    assert "app.py" in str(error)
    assert harness.requests == []
    assert harness.resume_review(review_directory, despite_changes=True).state.changed_files == ("app.py",)


def test_snapshot_is_rebuilt_at_the_same_path_and_removed_afterwards(harness):
    harness.repo.commit()
    harness.repo.commit({"app.py": "later\n"})
    review_directory = create_failed_review(harness, 0, scope={"commit": "HEAD~"})
    snapshot_directory = review_directory / "checkout"
    contents = set()
    harness.before_reply = lambda side, request: contents.add((snapshot_directory / "app.py").read_text())
    harness.resume_review(review_directory)
    assert re.search("Project root: (.*)", harness.get_prompts("codex")[0])[1] == str(snapshot_directory)
    assert contents == {AFTER}
    assert not snapshot_directory.exists()


def test_rule_applies_to_an_unresolved_finding_and_otherwise_to_its_contract(harness, unresolved_review):
    state = harness.resume_review(unresolved_review, rules=(("C1", "codex"), ("L1", "codex"))).state
    assert state.outcome == "consensus"
    assert state.get_finding("C1").agreement == "ruled"
    assert [contract.status for contract in state.settled_contracts] == ["approved", "ruled"]
    assert [contract.draft.approach for contract in state.settled_contracts] == ["Approach C1.", "Judged L1."]


def test_one_invalid_rule_leaves_the_journal_unchanged(harness, unresolved_review):
    journal_path = unresolved_review / review_store.JOURNAL_FILE_NAME
    original_content = journal_path.read_bytes()
    assert "C7" in str(harness.resume_review(unresolved_review, rules=(("C1", "local"), ("C7", "local"))).error)
    assert journal_path.read_bytes() == original_content


def test_conflicting_rules_are_rejected(harness, unresolved_review):
    assert "more than once" in str(
        harness.resume_review(unresolved_review, rules=(("C1", "local"), ("C1", "codex"))).error
    )


def test_fixed_rule_is_rejected_for_a_finding_that_is_not_inherited(harness, unresolved_review):
    assert "not from an earlier review" in str(harness.resume_review(unresolved_review, rules=(("C1", "fixed"),)).error)


def test_more_rounds_continues_an_unresolved_debate(harness, unresolved_review):
    harness.reviewers = create_disputing_reviewers(rejected_ids=())
    assert harness.resume_review(unresolved_review, more_rounds=True).state.outcome == "consensus"

"""--no-contracts ends a review when the findings are settled, and `resume --contracts` adds the contracts."""

import pytest

from codex_review.cli.review_selection import is_implement_candidate, is_resume_candidate
from codex_review.debate.verdict import get_exit_code
from codex_review.engine.options import ResumeOptions, ReviewOptions, SettingsOverrides
from codex_review.engine.preparation import prepare_review
from codex_review.engine.session import Session
from codex_review.errors import InvalidInputError
from codex_review.report.brief import get_implementable_contracts
from codex_review.workspace.scope_request import ScopeRequest
from support.reviewers import AFTER, Reviewers, create_disputing_reviewers, get_prompt_round, parse_required_line


def test_review_ends_after_the_cross_examination(harness):
    state = harness.run_review(contracts=False).state
    assert [get_prompt_round(request.prompt) for _, request in harness.requests] == [0, 0, 2, 2]
    assert state.outcome == "consensus"
    assert get_exit_code(state, "major") == 1
    assert state.all_contracts == {}


def test_dispute_continues_without_a_request_for_drafts(harness):
    harness.reviewers = create_disputing_reviewers()
    assert harness.run_review(contracts=False, max_rounds=4).state.round == 4
    for prompt in harness.get_prompts("local"):
        assert parse_required_line(prompt)["contracts"] == []
        assert "You draft the contracts" not in prompt


def test_resume_adds_the_contracts_in_two_turns(harness):
    review_directory = harness.run_review(contracts=False).review_directory
    harness.requests.clear()
    state = harness.resume_review(review_directory, contracts=True).state
    assert [side for side, _ in harness.requests] == ["local", "codex"]
    assert "You draft the contracts" in harness.get_prompts("local")[0]
    assert "You judge the contracts" in harness.get_prompts("codex")[0]
    assert [contract.id for contract in get_implementable_contracts(state)] == ["C1", "C2", "L2"]


@pytest.mark.parametrize(("more_rounds", "outcome"), [(False, "unresolved"), (True, "consensus")])
def test_resume_adds_the_contracts_to_an_unresolved_review(harness, more_rounds, outcome):
    harness.reviewers = create_disputing_reviewers()
    review_directory = harness.run_review(contracts=False, max_rounds=3).review_directory
    harness.reviewers = create_disputing_reviewers(rejected_ids=())
    state = harness.resume_review(review_directory, contracts=True, more_rounds=more_rounds).state
    assert state.outcome == outcome
    assert state.contracts["L1"].status == "approved"


def test_implement_names_the_resume_command(harness):
    state = harness.run_review(contracts=False).state
    assert is_implement_candidate(state)
    assert is_resume_candidate(ResumeOptions(contracts=True), state)
    with pytest.raises(InvalidInputError, match=f"codex-review resume {state.start.id} --contracts"):
        get_implementable_contracts(state)


def test_plan_review_rejects_the_flag(harness):
    assert "--no-contracts cannot be used" in str(harness.run_review(plan="Round to cents.", contracts=False).error)
    assert harness.requests == []


def test_plan_review_ignores_the_config_value(harness, tmp_path):
    options = ReviewOptions(SettingsOverrides(local="codex"), SettingsOverrides(contracts=False), plan="Round.")
    review_directory = tmp_path / "reviews" / "abc12345"
    review_directory.mkdir(parents=True)
    session = Session("live", lambda session: None, is_interactive=False)
    prepared = prepare_review(options, ScopeRequest(harness.repo.path, plan=True), session, review_directory)
    assert prepared.start.settings.contracts


def test_recheck_does_not_inherit_the_flag(harness):
    review_directory = harness.run_review(contracts=False).review_directory
    harness.repo.write({"app.py": AFTER + "# a comment\n"})
    harness.reviewers = Reviewers(rejected_ids=("C1", "L2"))
    state = harness.run_review(previous_directory=review_directory).state
    assert [contract.id for contract in state.settled_contracts] == ["C2"]

"""Review selection when no ID is given, and `rm --older-than`, on reviews by scripted agents."""

import json
import os
import time
from dataclasses import replace

import pytest

from codex_review.agents.protocol import AgentFailure
from codex_review.storage import review_store
from support.reviewers import AFTER, Reviewers, create_disputing_reviewers, get_prompt_round

SECONDS_PER_DAY = 24 * 60 * 60


def run_commit_hook(harness):
    """Edit and stage a file, and review it with no findings. Return the review's id."""
    harness.repo.stage({"app.py": AFTER + f"# edit {len(harness.requests)}\n"})
    harness.reviewers = Reviewers()
    return harness.run_review(scope={"staged": True}).review_directory.name


def run_failing_review(harness, failing_round, **request):
    def fail_codex_turn(side, call):
        if side == "codex" and get_prompt_round(call.prompt) == failing_round:
            raise AgentFailure("usage_limit", "The usage limit is reached.", "Wait.")

    harness.before_reply = fail_codex_turn
    review_id = harness.run_review(is_full=True, **request).review_directory.name
    harness.before_reply = lambda side, call: None
    return review_id


@pytest.mark.parametrize(
    ("arguments", "expected_text"), [("implement --print", "Approach L2."), ("recheck --dry-run", "Why L2.")]
)
def test_empty_hook_review_is_skipped_and_the_selected_review_is_named(run_main, harness, arguments, expected_text):
    review_id = harness.run_review().review_directory.name
    run_commit_hook(harness)
    exit_code, stdout, stderr = run_main(*arguments.split())
    assert exit_code == 0, stderr
    assert expected_text in stdout
    assert f"Using review {review_id}" in stderr


@pytest.mark.parametrize("arguments", ["implement --print", "recheck --dry-run"])
def test_recheck_that_fixed_everything_supersedes_its_review(run_main, harness, arguments):
    review_directory = harness.run_review().review_directory
    harness.repo.write({"app.py": AFTER + "# fixed\n"})
    harness.reviewers = Reviewers(rejected_ids=("C1", "C2", "L2"))
    assert len(harness.run_review(previous_directory=review_directory).state.get_findings_by_status("fixed")) == 3
    hook_review_id = run_commit_hook(harness)
    exit_code, _, stderr = run_main(*arguments.split())
    assert exit_code == 5
    assert f"Review {hook_review_id} has no agreed" in stderr


@pytest.mark.parametrize("arguments", ["implement --print", "recheck --dry-run"])
def test_unfinished_review_with_findings_is_reported_and_not_skipped(run_main, harness, arguments):
    harness.run_review()
    failed_review_id = run_failing_review(harness, 2)
    run_commit_hook(harness)
    exit_code, _, stderr = run_main(*arguments.split())
    assert exit_code == 2
    assert f"Review {failed_review_id} has not finished" in stderr


def test_failed_hook_review_without_findings_is_skipped(run_main, harness):
    review_id = harness.run_review().review_directory.name
    harness.reviewers = Reviewers()
    run_failing_review(harness, 0)
    assert f"Using review {review_id}" in run_main("implement", "--print").stderr


@pytest.mark.parametrize("options", ["", "--more-rounds", "--rule C1=dismiss"])
def test_resume_selects_the_deadlocked_review_after_a_hook(run_main, harness, options):
    harness.reviewers = create_disputing_reviewers()
    review_id = harness.run_review(max_rounds=2).review_directory.name
    run_commit_hook(harness)
    stdout = run_main("resume", "--despite-changes", "--format", "json", *options.split()).stdout
    assert json.loads(stdout)["id"] == review_id


def test_note_reaches_the_finished_review_after_a_hook(run_main, harness):
    review_id = harness.run_review().review_directory.name
    run_commit_hook(harness)
    stdout = run_main("resume", "--despite-changes", "--format", "json", "--note", "Reconsider.").stdout
    assert json.loads(stdout)["id"] == review_id


def test_approve_selects_the_plan_after_a_hook(run_main, harness):
    harness.run_review(plan="Divide.")
    run_commit_hook(harness)
    assert json.loads(run_main("resume", "--approve", "--format", "json").stdout)["plan"]["verdict"] == "approved"


def create_review_with_age(harness, age_days):
    review_directory = harness.run_review(is_full=True).review_directory
    review_store.write_summary(
        review_directory,
        replace(review_store.list_summaries(None)[0], started=time.time() - age_days * SECONDS_PER_DAY),
    )
    return review_directory


def test_older_than_deletes_old_reviews_and_keeps_recent_and_running_ones(run_main, harness):
    old_directory, running_directory, recent_directory = (
        create_review_with_age(harness, days) for days in (31, 40, 29)
    )
    with review_store.lock_review(running_directory):
        exit_code, _, stderr = run_main("rm", "--older-than", "30")
    assert exit_code == 0
    assert set(review_store.get_reviews_directory().iterdir()) == {running_directory, recent_directory}
    assert f"Deleted review {old_directory.name}" in stderr
    assert f"Skipped review {running_directory.name}" in stderr


def test_older_than_deletes_a_review_that_has_no_journal_but_no_unrelated_directory(run_main):
    killed_directory, unrelated_directory = (
        review_store.create_review_directory(review_store.get_reviews_directory()) for _ in range(2)
    )
    with review_store.lock_review(killed_directory):
        for directory in (killed_directory, unrelated_directory):
            os.utime(directory, (0, 0))
    run_main("rm", "--older-than", "1")
    assert list(review_store.get_reviews_directory().iterdir()) == [unrelated_directory]


def test_older_than_reports_that_no_review_matched(run_main):
    assert run_main("rm", "--older-than", "30") == (0, "", "No review is older than 30 days. Nothing was deleted.\n")


@pytest.mark.parametrize("arguments", ["", "abc --older-than 3", "--older-than -1", "--older-than nan"])
def test_rm_rejects_invalid_arguments(run_main, arguments):
    assert run_main("rm", *arguments.split()).exit_code == 2

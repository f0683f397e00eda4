"""Reviews that were stored in format 1 open, resume and recheck. All agents here are scripted."""

import json
import os

import pytest

from codex_review.storage import review_store
from codex_review.storage.journal import JournalReader, encode_journal, read_journal
from support.format1 import (
    FIXTURE_DIRECTORY,
    SCENARIOS,
    assert_expected_report,
    assert_expected_results,
    load_generated_journals,
    restore_review,
)
from support.reviewers import AFTER, Reviewers, create_disputing_reviewers

MODES = ["code", "plan", "recheck"]


def read_files(directory):
    """Omits summary.json, a cache that `list` rebuilds when it lacks a field."""
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file() and path.name != "summary.json"}


@pytest.mark.parametrize("mode", MODES)
def test_recorded_journal_gives_the_recorded_report(mode):
    expected = json.loads((FIXTURE_DIRECTORY / f"{mode}.json").read_text())
    assert_expected_report(read_journal(FIXTURE_DIRECTORY / f"{mode}.jsonl")[-1], expected, mode)


@pytest.mark.parametrize("mode", MODES)
def test_generated_journals_give_the_recorded_results(mode, tmp_path):
    journals = list(load_generated_journals(mode))
    assert len(journals) == 120
    for name, content, expected in journals:
        (tmp_path / name).write_bytes(content)
        assert_expected_results(read_journal(tmp_path / name)[-1], expected, name)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_review_opens_with_the_recorded_results_and_is_not_modified(harness, scenario):
    review_directory, expected = restore_review(scenario, harness)
    original_files = read_files(review_directory)
    assert_expected_results(read_journal(review_directory / review_store.JOURNAL_FILE_NAME)[-1], expected, scenario)
    assert review_store.list_summaries(harness.repo.path)[0].id == review_directory.name
    assert read_files(review_directory) == original_files


@pytest.mark.parametrize("scenario", ["failed", "staged-interrupted"])
def test_unfinished_review_resumes_without_repeating_a_finished_turn(harness, scenario):
    review_directory, _ = restore_review(scenario, harness)
    session = harness.resume_review(review_directory)
    assert session.error is None
    assert session.state.outcome == "consensus"
    assert [side for side, _ in harness.requests] == ["codex"]
    assert read_journal(review_directory / review_store.JOURNAL_FILE_NAME)[-1] == session.state


@pytest.mark.parametrize("scenario", ["finished", "deadlocked", "plan", "recheck", "staged"])
def test_resuming_a_finished_review_keeps_its_results(harness, scenario):
    review_directory, expected = restore_review(scenario, harness)
    assert_expected_results(harness.resume_review(review_directory).state, expected, scenario)
    assert harness.requests == []


@pytest.mark.parametrize("options", [{"more_rounds": True}, {"rules": (("C1", "codex"), ("L1", "codex"))}])
def test_deadlocked_review_resumes_to_consensus(harness, options):
    review_directory, _ = restore_review("deadlocked", harness)
    harness.reviewers = create_disputing_reviewers(rejected_ids=())
    assert harness.resume_review(review_directory, **options).state.outcome == "consensus"


def test_plan_can_be_approved(harness):
    review_directory, _ = restore_review("plan", harness)
    assert harness.resume_review(review_directory, plan_verdict="approved").state.plan_verdict == "approved"


@pytest.mark.parametrize("scenario", ["finished", "deadlocked", "recheck", "staged"])
def test_recheck_marks_the_open_findings_as_fixed(harness, scenario):
    review_directory, expected = restore_review(scenario, harness)
    open_ids = {item["id"] for item in expected["report"]["findings"] if item["status"] in ("agreed", "unresolved")}
    harness.repo.write({"app.py": AFTER + "# fixed again\n"})
    harness.reviewers = Reviewers(rejected_ids=tuple(open_ids))
    session = harness.run_review(previous_directory=review_directory)
    assert session.error is None
    assert {finding.id for finding in session.state.get_findings_by_status("fixed")} == open_ids


@pytest.mark.parametrize("mode", MODES)
def test_export_in_format2_reads_back_as_the_same_states(mode, tmp_path):
    for name, content, expected in list(load_generated_journals(mode))[::4]:
        (tmp_path / name).write_bytes(content)
        state_history = read_journal(tmp_path / name)
        (tmp_path / name).write_bytes(encode_journal(state_history))
        exported_history = read_journal(tmp_path / name)
        assert exported_history == state_history, name
        assert_expected_results(exported_history[-1], expected, name)


def test_resume_starts_new_conversations_with_a_recap(harness):
    review_directory, _ = restore_review("deadlocked", harness)
    harness.resume_review(review_directory)
    harness.reviewers = create_disputing_reviewers(rejected_ids=())
    harness.resume_review(review_directory, more_rounds=True)
    first_calls = dict(reversed(harness.requests))
    assert {side: call.conversation for side, call in first_calls.items()} == {"local": None, "codex": None}
    assert all("Why C1" in call.prompt for call in first_calls.values())


def test_time_since_a_crash_is_not_added_to_the_elapsed_time(harness):
    review_directory, _ = restore_review("staged-interrupted", harness)
    elapsed_seconds = read_journal(review_directory / review_store.JOURNAL_FILE_NAME)[-1].elapsed_seconds
    state_history = harness.resume_review(review_directory).state_history
    assert next(state for state in state_history if state.event.type == "resumed").elapsed_seconds == elapsed_seconds


class SimulatedCrash(BaseException):
    pass


@pytest.mark.parametrize("crash_index", range(4))
def test_crash_at_any_write_of_the_migration_leaves_a_resumable_review(harness, monkeypatch, crash_index):
    review_directory, _ = restore_review("failed", harness)
    remaining_writes = list(range(crash_index))

    def crash_or_continue(descriptor):
        if not remaining_writes:
            raise SimulatedCrash
        remaining_writes.pop()

    with monkeypatch.context() as patched, pytest.raises(SimulatedCrash):
        patched.setattr(os, "fsync", crash_or_continue)
        harness.resume_review(review_directory)
    session = harness.resume_review(review_directory)
    assert session.state.outcome == "consensus"
    assert [(side, call.conversation) for side, call in harness.requests] == [("codex", None)]
    assert sum(state.event.type == "conversation_lost" for state in session.state_history) == 2


def test_reader_follows_a_journal_across_its_migration(harness):
    review_directory, _ = restore_review("failed", harness)
    reader = JournalReader(review_directory / review_store.JOURNAL_FILE_NAME)
    state_history = reader.read_new_states()
    session = harness.resume_review(review_directory)
    assert state_history + reader.read_new_states() == session.state_history

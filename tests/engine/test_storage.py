"""The files that a review writes, and the handling of storage errors."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from codex_review.errors import InvalidInputError
from codex_review.report.markdown import render_markdown_report
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from support.debates import create_finding
from support.review_harness import run_interactive_session, wait_for_state
from support.reviewers import Reviewers

FORMAT_1_JOURNAL = Path(__file__).parents[1] / "storage/format-1/code.jsonl"


def test_journal_and_stored_report_match_the_published_states(harness):
    session = harness.run_review()
    assert read_journal(session.review_directory / review_store.JOURNAL_FILE_NAME) == session.state_history
    stored_report = (session.review_directory / review_store.REPORT_FILE_NAME).read_text()
    assert stored_report == render_markdown_report(session.state)


def test_review_directory_is_accessible_only_to_its_owner(harness):
    assert harness.run_review().review_directory.stat().st_mode & 0o777 == 0o700


def test_tokens_are_redacted_in_every_stored_file(harness):
    token = "ghp_" + "a1B2" * 9
    harness.reviewers = Reviewers(codex=[create_finding("C1", why=f"It prints {token}.", quote=token)])
    harness.before_reply = lambda side, request: f"I saw {token}" if len(harness.requests) == 3 else None
    review_directory = harness.run_review(task=f"Rotate {token}").review_directory
    stored_content = b"".join(path.read_bytes() for path in review_directory.rglob("*") if path.is_file())
    assert b"It prints [redacted " in stored_content
    assert b"I saw [redacted " in stored_content
    assert token.encode() not in stored_content


@pytest.mark.parametrize(
    ("corrupt_lines", "expected_message"),
    [
        (lambda lines: [], "is empty, or is not"),
        (lambda lines: [b"\x89PNG\n"], "not a codex-review journal"),
        (lambda lines: lines[1:], "not a codex-review journal"),
        (lambda lines: [lines[0].replace(b'"format":1', b'"format":3')], "format 3.*Upgrade"),
        (lambda lines: [*lines[:3], b"{broken\n", *lines[4:]], "damaged at event 4"),
        (lambda lines: [line for line in lines if b"turn_started" not in line], "out of turn"),
        (lambda lines: [line.replace(b'"id":"C1"', b'"id":"one"') for line in lines], "damaged at event"),
        (lambda lines: [lines[0], b'{"type":"finished"}\n'], "damaged at event 2"),
    ],
)
def test_invalid_journal_raises_an_error_that_names_the_cause(tmp_path, corrupt_lines, expected_message):
    journal_path = tmp_path / "journal.jsonl"
    journal_path.write_bytes(b"".join(corrupt_lines(FORMAT_1_JOURNAL.read_bytes().splitlines(keepends=True))))
    with pytest.raises(InvalidInputError, match=expected_message):
        read_journal(journal_path)


def test_journal_with_bom_crlf_and_no_final_newline_is_readable(tmp_path):
    journal_path = tmp_path / "journal.jsonl"
    journal_path.write_bytes(b"\xef\xbb\xbf" + FORMAT_1_JOURNAL.read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert read_journal(journal_path) == read_journal(FORMAT_1_JOURNAL)


def test_full_disk_does_not_lose_the_latest_reply(harness, monkeypatch):
    real_fsync = os.fsync

    def fail_until_reserve_is_deleted(descriptor):
        if len(harness.requests) == 5 and list(review_store.get_reviews_directory().glob("*/reserve.bin")):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        real_fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail_until_reserve_is_deleted)
        session = harness.run_review()
    assert session.error.exit_code == 4
    assert "No space left on device" in str(session.error)
    assert harness.resume_review(session.review_directory).state.outcome == "consensus"
    assert len(harness.requests) == 6


def test_unwritable_state_directory_fails_before_any_request(harness, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", "/proc/no-state")
    error_message = str(harness.run_review().error)
    assert "/proc/no-state" in error_message
    assert "XDG_STATE_HOME" in error_message
    assert harness.requests == []


def test_state_directory_inside_the_repository_is_rejected(harness, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(harness.repo.path / "state"))
    assert "where reviews are stored" in str(harness.run_review().error)
    assert harness.requests == []
    assert harness.repo.git("status", "--short") == "M app.py"


@pytest.mark.parametrize("has_changes", [True, False], ids=["changes", "question_without_changes"])
def test_second_writer_is_rejected(harness, has_changes):
    if not has_changes:
        harness.repo.commit()
    with run_interactive_session(harness.create_start_worker(task="Is the division safe?")) as session:
        wait_for_state(session, lambda state: state.is_finished)
        error = harness.resume_review(session.review_directory).error
    assert isinstance(error, review_store.ReviewLockedError)
    assert "another process" in str(error)


def test_eight_concurrent_reviews_of_one_repository_finish(harness):
    with ThreadPoolExecutor(8) as executor:
        sessions = list(executor.map(lambda _: harness.run_review(is_full=True), range(8)))
    assert [session.error for session in sessions] == [None] * 8
    assert [summary.status for summary in review_store.list_summaries(harness.repo.path)] == ["consensus"] * 8


def test_corrupt_summary_is_rebuilt_from_the_journal(harness):
    review_directory = harness.run_review().review_directory
    expected_summaries = review_store.list_summaries(None)
    (review_directory / "summary.json").write_text("{")
    assert review_store.list_summaries(None) == expected_summaries

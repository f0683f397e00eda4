"""A review with the same base, snapshot and options returns the stored result."""

import shutil

import pytest

from codex_review.debate import events as ev
from codex_review.engine.chain import read_final_state
from codex_review.storage import review_store
from codex_review.storage.dismissals import DismissalStore
from support.debates import create_finding
from support.review_harness import run_interactive_session, wait_for_state
from support.reviewers import AFTER, Reviewers

BRANCH = {"base": "main"}


def is_reused(harness, **options):
    harness.requests.clear()
    session = harness.run_review(**options)
    assert session.error is None
    return session.state.event.type == "reused" and not harness.requests


def commit_on_branch(harness):
    harness.repo.git("switch", "--create", "feature")
    harness.repo.commit()


@pytest.mark.parametrize("options", [{}, {"plan": "Divide."}, {"scope": {"paths": ("app.py",)}}])
def test_identical_run_is_reused_and_leaves_no_directory(harness, options):
    directory = harness.run_review(**options).review_directory
    assert is_reused(harness, **options)
    assert list(directory.parent.iterdir()) == [directory]


@pytest.mark.parametrize(
    "options",
    [
        {"is_full": True},
        {"task": "Check the rounding."},
        {"model": "other"},
        {"contracts": False},
        {"language": "German"},
        {"max_rounds": 3},
        {"scope": {"paths": ("app.py",)}},
    ],
)
def test_other_options_prevent_reuse(harness, options):
    harness.run_review()
    assert not is_reused(harness, **options)


def test_limits_of_this_run_apply_to_the_stored_result(harness):
    directory = harness.run_review(fail_on="never").review_directory
    session = harness.run_review(jobs=1, idle_timeout=5)
    assert session.review_directory == directory
    assert session.state.start.settings.fail_on == "major"


@pytest.mark.parametrize("files", [{"app.py": AFTER + "\n"}, {"logo.png": b"\0\1"}, {".env": "KEY=1\n"}])
def test_other_content_prevents_reuse(harness, files):
    harness.run_review()
    harness.repo.write(files)
    assert not is_reused(harness)


def test_change_outside_the_scope_prevents_reuse(harness):
    scope = {"paths": ("app.py",)}
    harness.run_review(scope=scope)
    harness.repo.commit({"other.py": "x = 1\n"})
    assert not is_reused(harness, scope=scope)


def test_change_of_an_exposed_file_prevents_reuse(harness, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("first")
    scope = {"expose": (str(notes),)}
    harness.run_review(scope=scope)
    assert is_reused(harness, scope=scope)
    notes.write_text("second")
    assert not is_reused(harness, scope=scope)


def test_report_in_the_working_tree_does_not_prevent_reuse(harness):
    shutil.copy(harness.run_review().review_directory / "report.md", harness.repo.path)
    assert is_reused(harness)


def test_staged_review_is_reused_after_the_commit_and_joins_the_chain(harness):
    harness.repo.stage({})
    review_id = harness.run_review(scope={"staged": True}).state.start.id
    commit_on_branch(harness)
    assert is_reused(harness, scope=BRANCH)
    harness.repo.commit({"other.py": "x = 1\n"})
    assert harness.run_review(scope=BRANCH).state.start.previous_review_id == review_id


def test_review_is_reused_and_resumable_in_a_fresh_clone_after_a_reword(harness):
    repo = harness.repo
    commit_on_branch(harness)
    directory = harness.run_review(scope=BRANCH).review_directory
    repo.git("commit", "--amend", "--message", "Divide exactly")
    clone = repo.clone(repo.path.with_name("clone"))
    shutil.rmtree(repo.path)
    clone.path.rename(repo.path)
    assert is_reused(harness, scope={"base": "origin/main"})
    state = harness.resume_review(directory, note="Check again.").state
    assert state.start.scope.head == repo.git("rev-parse", "HEAD")
    assert state.outcome == "consensus"


def test_instruction_file_in_the_change_keeps_the_options_key(harness):
    commit_on_branch(harness)
    first_key = harness.run_review(scope=BRANCH).state.start.options_key
    harness.repo.commit({"AGENTS.md": "Use tabs.\n"})
    assert harness.run_review(scope=BRANCH).state.start.options_key == first_key


def test_review_with_unread_pages_is_not_reused(harness):
    harness.select_pages = lambda side, paths: []
    harness.run_review()
    assert not is_reused(harness)


def test_review_during_which_a_file_changed_is_not_reused(harness):
    harness.before_reply = lambda side, request: harness.repo.write({"app.py": "changed = True\n"})
    harness.run_review()
    harness.before_reply = lambda side, request: None
    harness.repo.write({"app.py": AFTER})
    assert not is_reused(harness)


def test_older_result_does_not_replace_a_failed_review(harness):
    harness.run_review()
    harness.before_reply = lambda side, request: "not JSON"
    assert harness.run_review(is_full=True).state.outcome == "failed"
    assert not is_reused(harness)


def test_later_dismissal_counts_until_it_is_removed(harness):
    harness.resume_review(harness.run_review().review_directory, rules=(("L2", "dismiss"),))
    state = harness.run_review().state
    assert (state.event.type, state.findings["L2"].status) == ("reused", "dismissed")
    with DismissalStore(harness.repo.path).edit_dismissals() as dismissal_set:
        dismissal_set.remove_dismissals([item.id for item in dismissal_set.dismissals])
    assert not is_reused(harness)


def test_reused_review_becomes_the_latest(harness):
    directory = harness.run_review().review_directory
    newer_start = harness.run_review(task="Other.").state.start
    harness.run_review()
    assert review_store.find_latest_review(harness.repo.path) == directory
    assert directory not in review_store.find_reviews_used_before(newer_start.timestamp)


def test_review_that_another_process_has_open_is_reused_headless(harness):
    with review_store.lock_review(harness.run_review().review_directory):
        assert is_reused(harness)


def test_user_can_continue_a_reused_review(harness):
    harness.run_review()
    harness.requests.clear()
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.reused_timestamp)
        session.submit_decision(ev.Noted(text="Check again."))
        wait_for_state(session, lambda state: harness.requests and state.is_finished)
    assert "Check again." in harness.requests[0][1].prompt


@pytest.mark.parametrize("scope", [BRANCH, {"commit": "HEAD"}])
def test_review_of_another_branch_is_copied(harness, scope):
    commit_on_branch(harness)
    original = harness.run_review(scope=BRANCH)
    harness.repo.git("switch", "--create", "backport")
    assert is_reused(harness, scope=scope)
    unchanged, copy = sorted(review_store.list_summaries(None), key=lambda summary: summary.last_used)
    assert copy.branch != "feature"
    assert read_final_state(copy.id).findings == original.state.findings
    assert (unchanged.id, unchanged.branch) == (original.review_directory.name, "feature")


def test_original_and_copy_are_each_reused_and_continued_on_their_branch(harness):
    commit_on_branch(harness)
    original_id = harness.run_review(scope=BRANCH).state.start.id
    harness.repo.git("switch", "--create", "backport")
    copy_id = harness.run_review(scope=BRANCH).state.start.id
    harness.repo.git("switch", "feature")
    assert harness.run_review(scope=BRANCH).state.start.id == original_id
    harness.repo.git("switch", "backport")
    assert harness.run_review(scope=BRANCH).state.start.id == copy_id
    harness.repo.commit({"other.py": "x = 1\n"})
    assert harness.run_review(scope=BRANCH).state.start.previous_review_id == copy_id


def test_return_to_content_that_passed_keeps_the_findings_of_a_later_review(harness):
    commit_on_branch(harness)
    harness.reviewers = Reviewers()
    harness.run_review(scope=BRANCH)
    harness.repo.commit({"other.py": "x = 1\n"})
    harness.reviewers = Reviewers(codex=[create_finding("C1")])
    harness.run_review(scope=BRANCH)
    harness.repo.git("reset", "--hard", "HEAD^")
    harness.reviewers = Reviewers()
    assert [finding.id for finding in harness.run_review(scope=BRANCH).state.get_findings_by_status("agreed")] == ["C1"]


def test_review_after_a_reverted_fix_continues_the_reused_review(harness):
    commit_on_branch(harness)
    harness.reviewers = Reviewers(codex=[create_finding("C1")])
    harness.run_review(scope=BRANCH)
    harness.repo.commit({"app.py": AFTER.replace("/ count", "/ (count or 1)")})
    harness.reviewers = Reviewers(codex=[create_finding("C2", quote="count or 1")], rejected_ids=("C1", "C2"))
    harness.resume_review(harness.run_review(scope=BRANCH).review_directory, rules=(("C2", "dismiss"),))
    harness.repo.git("reset", "--hard", "HEAD^")
    assert is_reused(harness, scope=BRANCH)
    harness.repo.commit({"other.py": "x = 1\n"})
    harness.reviewers = Reviewers()
    state = harness.run_review(scope=BRANCH).state
    assert state.findings["C1"].status == "agreed"
    assert state.start.last_finding_numbers["codex"] == 2


def test_review_of_an_earlier_commit_does_not_rewind_the_chain(harness):
    commit_on_branch(harness)
    harness.run_review(scope=BRANCH)
    assert is_reused(harness, scope={"commit": "HEAD"})
    harness.repo.commit({"other.py": "x = 1\n"})
    latest_id = harness.run_review(scope=BRANCH).state.start.id
    harness.run_review(scope={"commit": "HEAD^"})
    harness.repo.commit({"other.py": "x = 2\n"})
    assert harness.run_review(scope=BRANCH).state.start.previous_review_id == latest_id

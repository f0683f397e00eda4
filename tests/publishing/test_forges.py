"""`publish` with the real `gh` and `glab` against mocks of GitHub and GitLab. The agents are scripted."""

import shutil

import pytest

from codex_review.errors import ReviewError
from codex_review.forges import FORGE_TERMS
from codex_review.publishing.markers import SUMMARY_MARKER
from codex_review.publishing.publication import post_publication, prepare_publication
from support.debates import create_finding
from support.forge_server import DISCONNECT_AFTER, DISCONNECT_BEFORE, ApiError, Comment
from support.published_project import FIXED, SECRET, create_library_finding
from support.reviewers import Reviewers

pytestmark = pytest.mark.parametrize("forge", ["github", "gitlab"], indirect=True)


def test_dry_run_prints_the_comments_and_posts_nothing(project, forge):
    project.run_review(create_finding("C1"))
    output = project.run_publish("--dry-run", "--yes")
    assert "--- app.py:2 ---" in output
    assert "post 1 inline comment, post the summary" in output
    assert not forge.write_times


def test_second_publication_of_a_review_writes_nothing(project, forge):
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    assert "up to date" in project.run_publish("--yes")
    assert len(forge.write_times) == 2


def test_independent_review_posts_only_the_additional_finding_on_a_line(project, forge):
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    project.run_independent_review(create_finding("C1", why="Another reason.", quote="total / count"))
    project.run_publish("--yes")
    assert len(forge.threads) == 1
    assert ["Another reason." in comment.body for comment in forge.comments] == [True]
    project.run_independent_review(create_finding("C1", title="Overflow"), create_finding("C2", why="Why C1."))
    project.run_publish("--yes")
    assert len(forge.threads) == 2


def test_only_the_thread_of_the_fixed_finding_is_resolved(project, forge):
    first_session = project.run_review(create_finding("C1"), create_finding("C2"))
    project.run_publish("--yes")
    project.push_files({"app.py": FIXED})
    project.harness.reviewers = Reviewers(rejected_ids=("C1",))
    project.harness.run_review(previous_directory=first_session.review_directory)
    project.run_publish("--yes")
    assert [thread.is_resolved for thread in forge.threads] == [True, False]
    assert ["fixed" in comment.body for comment in forge.comments] == [True]


@pytest.mark.parametrize(("files", "is_resolved"), [({"app.py": FIXED}, True), ({"new.py": "x = 1\n"}, False)])
def test_independent_review_resolves_a_thread_only_if_its_line_is_gone(project, forge, files, is_resolved):
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    project.push_files(files)
    project.run_independent_review()
    project.run_publish("--yes")
    assert forge.threads[0].is_resolved == is_resolved


def test_markers_of_other_users_are_ignored(project, forge):
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    forge.threads[0].author = forge.comments[0].author = "contributor"
    project.run_publish("--yes")
    assert (len(forge.threads), len(forge.comments)) == (2, 2)


def test_marker_below_the_first_line_is_ignored(project, forge):
    forge.comments.append(Comment("0", f"My note.\n{SUMMARY_MARKER}"))
    project.run_review(create_finding("C1", why=f"```\n{SUMMARY_MARKER}\n```"))
    project.run_publish("--yes")
    assert [comment.body.partition("\n")[0] for comment in forge.comments] == ["My note.", SUMMARY_MARKER]


def test_finding_in_a_file_without_a_patch_is_in_the_summary(project, forge):
    forge.paths_without_patch = {"app.py"}
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    assert not forge.threads
    assert "Why C1." in forge.comments[0].body


def test_bodies_have_no_secret_or_local_path(project, forge, environment):
    why = f"See {project.repo.path}/app.py, {environment.home}/.cache and {SECRET}."
    project.run_review(create_finding("C1", why=why), create_library_finding("C2", 5, why=why))
    project.run_publish("--yes")
    text = (forge.threads[0].body + forge.comments[0].body).replace("\\", "")
    assert text.count("See ./app.py, ~/.cache and [redacted GitHub token].") == 2


def test_head_that_the_clone_lacks_is_compared_by_content(project, forge):
    project.run_review(create_finding("C1"))
    forge.repo.git("checkout", "feature")
    forge.repo.git("commit", "--amend", "--message", "Reworded")
    assert "1 inline comment" in project.run_publish("--dry-run")
    forge.repo.commit({"app.py": FIXED})
    project.assert_refusal("differs from the reviewed content in app.py: the head has moved")


def test_pull_request_scope_identifies_the_request(project, forge):
    project.repo.git("checkout", "--detach", "main")
    project.run_review(create_finding("C1"), scope={FORGE_TERMS[forge.name].request_flag.removeprefix("--"): 7})
    project.run_publish("--yes")
    assert len(forge.threads) == 1


def test_head_that_moves_after_the_preview_is_refused(project, forge):
    session = project.run_review(create_finding("C1"))
    publication = prepare_publication(session.state, session.review_directory)
    project.push_files({"app.py": FIXED})
    with pytest.raises(ReviewError, match="has moved since the preview"):
        post_publication(publication)
    assert not forge.write_times


def test_closed_request_is_refused(project, forge):
    project.run_review()
    forge.state = "CLOSED"
    project.assert_refusal("7: it is closed")


def test_missing_request_is_reported(project, forge):
    project.run_review()
    forge.head_branch, terms = "other", FORGE_TERMS[forge.name]
    project.assert_refusal(f"The branch feature has no {terms.request_noun}.")
    project.assert_refusal("8: it was not found", terms.request_flag, "8")
    project.run_publish("--yes", terms.request_flag, "7")


def test_missing_program_is_reported(project, forge, environment, monkeypatch):
    program = FORGE_TERMS[forge.name].program
    project.run_review()
    environment.install_program(program, None)
    environment.install_program("git", shutil.which("git"))
    monkeypatch.setenv("PATH", str(environment.bin))
    project.assert_refusal(f"`{program}`, is not installed")


@pytest.mark.parametrize("token", ["", "expired-token"])
def test_missing_login_is_reported(project, forge, monkeypatch, token):
    project.run_review()
    monkeypatch.setenv(forge.token_variable, token)
    project.assert_refusal(f"{FORGE_TERMS[forge.name].program} is not logged in")


@pytest.mark.parametrize("write_index", [0, 1], ids=["comments", "summary"])
@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (ApiError(403, "Resource not accessible by integration"), "no permission"),
        (ApiError(403, "You have exceeded a secondary rate limit"), "rate limit is exceeded"),
        (ApiError(429, {"error": "Requested too many times."}), "rate limit is exceeded"),
        (DISCONNECT_BEFORE, "the connection to"),
        (DISCONNECT_AFTER, "the connection to"),
    ],
)
def test_second_attempt_after_a_failure_posts_nothing_twice(project, forge, write_index, failure, cause):
    project.run_review(create_finding("C1", "minor"))
    forge.failures = {write_index: failure}
    assert cause in project.run_publish("--yes", exit_code=2)
    project.run_publish("--yes")
    assert (len(forge.threads), len(forge.comments)) == (1, 1)


def test_same_publication_can_be_posted_again(project, forge):
    session = project.run_review(create_finding("C1"))
    publication = prepare_publication(session.state, session.review_directory)
    post_publication(publication)
    post_publication(publication)
    assert len(forge.write_times) == 2


def test_line_that_leaves_the_diff_after_the_preview_is_reported(project, forge):
    session = project.run_review(create_finding("C1"))
    publication = prepare_publication(session.state, session.review_directory)
    forge.paths_without_patch = {"app.py"}
    with pytest.raises(ReviewError, match="a line outside the diff"):
        post_publication(publication)
    project.run_publish("--yes")
    assert "Why C1." in forge.comments[0].body


def test_thread_is_resolved_if_an_unpublished_review_found_the_fix(project, forge):
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    project.push_files({"guard.py": "MIN_COUNT = 1\n"})
    project.run_review(reviewer_options={"rejected_ids": ("C1",)})
    project.push_files({"guard.py": "MIN_COUNT = 2\n"})
    project.run_review()
    project.run_publish("--yes")
    assert [thread.is_resolved for thread in forge.threads] == [True]


def test_summary_accounts_for_an_open_thread_without_an_open_finding(project, forge):
    session = project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    project.harness.resume_review(session.review_directory, rules=(("C1", "dismiss"),))
    project.run_publish("--yes")
    assert forge.comments[0].body.endswith("do not count for this verdict:** C1 (dismissed).")
    project.run_review(is_full=True)
    project.run_publish("--yes")
    assert forge.comments[0].body.endswith("1 that this review does not report.")

"""`--mr` with the real `glab` against a mock of a self-hosted GitLab. The project is in a subgroup."""

import os
import shutil

import pytest

from codex_review.errors import InvalidInputError
from support.gitlab_server import GLAB_EXECUTABLE, HOST, GitLabServer
from support.repos import make_repo

pytestmark = pytest.mark.skipif(not GLAB_EXECUTABLE, reason="glab is not installed")

PROJECT_PATH = "acme/payments/shop"


@pytest.fixture
def gitlab(tmp_path):
    with GitLabServer(make_repo(tmp_path / PROJECT_PATH, {"a.py": "a\n"}), PROJECT_PATH) as gitlab:
        yield gitlab


@pytest.fixture
def clone(gitlab, environment, tmp_path, monkeypatch):
    """A clone that has neither the commits of the merge request nor the latest commits of the target branch."""
    clone = gitlab.repo.clone(tmp_path / "clone")
    gitlab.repo.commit({"earlier.py": "earlier\n"})
    gitlab.repo.git("checkout", "-b", "feature")
    gitlab.repo.commit({"mr.py": "proposed\n"}, "Propose")
    gitlab.repo.git("checkout", "main")
    gitlab.repo.commit({"later.py": "later\n"})
    gitlab.connect_clone(clone, environment)
    environment.apply_environment(monkeypatch)
    return clone


def test_scope_identifies_the_forge_and_the_request(clone, create_workspace):
    scope = create_workspace(clone, mr=7).scope
    assert (scope.label, scope.forge, scope.pull_request_number) == ("MR !7, feature vs main", "gitlab", 7)


def test_intent_has_the_redacted_description_and_the_commit_messages(clone, gitlab, create_workspace):
    gitlab.description = f"Uses ghp_{'a' * 36}."
    assert create_workspace(clone, mr=7).input_files.read_intent() == (
        "Pull request:\nAdd refunds\n\nUses [redacted GitHub token].\n\nCommit messages, newest first:\n- Propose"
    )


@pytest.mark.parametrize("state", ["OPEN", "MERGED", "CLOSED"])
def test_missing_commits_are_fetched_into_the_private_object_store(clone, gitlab, create_workspace, state):
    if state == "MERGED":
        gitlab.repo.git("merge", "--no-ff", "--no-edit", "feature")
    gitlab.state = state
    workspace = create_workspace(clone, mr=7)
    assert workspace.scope.files == ("mr.py",)
    assert (workspace.snapshot_directory / "mr.py").read_text() == "proposed\n"
    assert clone.git("cat-file", "-t", gitlab.get_head_commit(), check=False) == ""


def test_commits_of_a_fork_are_fetched_without_a_branch(clone, gitlab, create_workspace, monkeypatch):
    head_commit = gitlab.get_head_commit()
    monkeypatch.setattr(gitlab, "get_head_commit", lambda: head_commit)
    gitlab.repo.git("update-ref", f"refs/keep-around/{head_commit}", head_commit)
    gitlab.repo.git("branch", "-D", "feature")
    assert create_workspace(clone, mr=7).scope.files == ("mr.py",)


def test_clone_of_a_fork_finds_the_request_through_the_upstream_remote(clone, create_workspace, tmp_path):
    clone.git("remote", "rename", "origin", "upstream")
    clone.git("remote", "add", "origin", tmp_path / "contributor/shop")
    clone.git("config", "remote.origin.pushurl", f"http://{HOST}/contributor/shop.git")
    assert create_workspace(clone, mr=7).scope.files == ("mr.py",)


def test_shallow_clone_of_the_source_branch_gets_the_merge_base(clone, gitlab, environment, create_workspace, tmp_path):
    shallow_clone = gitlab.repo.clone(tmp_path / "shallow", "--depth=1", "--branch=feature")
    gitlab.connect_clone(shallow_clone, environment)
    assert create_workspace(shallow_clone, mr=7).scope.files == ("mr.py",)


def test_local_commits_are_not_fetched(clone, create_workspace, tmp_path):
    clone.git("fetch", "origin")
    clone.git("config", "remote.origin.url", tmp_path / "missing" / PROJECT_PATH)
    assert create_workspace(clone, mr=7).scope.files == ("mr.py",)


def test_remote_of_another_top_level_group_is_not_fetched(clone, create_workspace, tmp_path):
    clone.git("remote", "add", "another", tmp_path / "other/payments/shop")
    assert create_workspace(clone, mr=7).scope.files == ("mr.py",)


def test_request_without_a_diff_is_an_error(clone, gitlab, create_workspace):
    gitlab.has_diff = False
    with pytest.raises(InvalidInputError, match="no diff for merge request 7 yet"):
        create_workspace(clone, mr=7)


def test_missing_request_is_an_error(clone, create_workspace):
    with pytest.raises(InvalidInputError, match="Cannot read merge request 8: it was not found"):
        create_workspace(clone, mr=8)


def test_host_that_glab_does_not_know_is_reported_as_a_missing_login(clone, create_workspace):
    clone.git("config", "remote.origin.pushurl", f"http://unknown.localhost/{PROJECT_PATH}.git")
    with pytest.raises(InvalidInputError, match="glab is not logged in"):
        create_workspace(clone, mr=7)


def test_pr_and_mr_cannot_be_combined(clone, create_workspace):
    with pytest.raises(InvalidInputError, match="--pr and --mr cannot be combined"):
        create_workspace(clone, pr=7, mr=7)


def test_glab_in_a_relative_path_entry_is_not_run(clone, environment, create_workspace, monkeypatch):
    environment.install_program("glab", None)
    environment.install_program("git", shutil.which("git"))
    (clone.path / "glab").symlink_to(GLAB_EXECUTABLE)
    monkeypatch.chdir(clone.path)
    monkeypatch.setenv("PATH", os.pathsep.join([".", "", str(environment.bin)]))
    with pytest.raises(InvalidInputError, match="`glab`, is not installed"):
        create_workspace(clone, mr=7)


def test_request_that_exceeds_the_timeout_is_an_error(clone, create_workspace, monkeypatch):
    monkeypatch.setattr("codex_review.git.forge_cli.TIMEOUT_SECONDS", 0)
    with pytest.raises(InvalidInputError, match="glab timed out"):
        create_workspace(clone, mr=7)

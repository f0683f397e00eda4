"""A branch review covers the branch's own changes: all of them, and no others."""

import os
import re
import subprocess

import pytest

from codex_review.errors import EmptyScopeError, InvalidInputError
from support.repos import make_repo


@pytest.fixture
def origin(tmp_path):
    return make_repo(tmp_path / "origin", {"a.py": "a\n"})


@pytest.fixture
def feature(origin, tmp_path):
    """A clone on a branch with one commit."""
    clone = origin.clone(tmp_path / "clone")
    clone.git("checkout", "-b", "feature")
    clone.commit({"mine.py": "mine\n"})
    return clone


@pytest.mark.parametrize("edits", [{}, {"a.py": b"\0binary"}])
def test_untracked_file_does_not_replace_the_branch(feature, create_workspace, edits):
    feature.write({"notes.txt": "note\n", **edits})
    assert create_workspace(feature).scope.files == ("mine.py", "notes.txt")


def test_tracked_edit_records_the_unreviewed_commits(feature, create_workspace):
    feature.write({"a.py": "edited\n"})
    scope = create_workspace(feature).scope
    assert scope.files == ("a.py",)
    assert scope.unreviewed_commits == (feature.git("rev-parse", "HEAD"),)


def test_untracked_file_on_the_default_branch_is_uncommitted_work(origin, create_workspace, tmp_path):
    for repo in (origin.clone(tmp_path / "clone"), origin):
        repo.write({"notes.txt": "note\n"})
        assert create_workspace(repo).scope.kind == "uncommitted"


@pytest.mark.parametrize("has_local_base", [True, False])
def test_base_uses_the_newer_remote_branch(origin, feature, create_workspace, has_local_base):
    origin.commit({"theirs.py": "theirs\n"})
    feature.git("pull", "--rebase", "origin", "main")
    if not has_local_base:
        feature.git("branch", "-D", "main")
    assert create_workspace(feature, base="main").scope.files == ("mine.py",)


@pytest.mark.parametrize("base", [None, "main", "origin/main"])
def test_unfinished_merge_excludes_the_incoming_files(origin, feature, create_workspace, base):
    origin.commit({"theirs.py": "theirs\n"})
    feature.git("pull", "--no-rebase", "--no-commit", "origin", "main")
    assert create_workspace(feature, base=base).scope.files == ("mine.py",)


@pytest.mark.parametrize("clone_option", ["--single-branch", "--depth=1"])
@pytest.mark.parametrize("base", [None, "main", "origin/main"])
@pytest.mark.parametrize("is_detached", [False, True])
def test_missing_base_gives_a_working_fetch_command(
    feature, create_workspace, tmp_path, clone_option, base, is_detached
):
    clone = feature.clone(tmp_path / "partial", clone_option, "--branch=feature")
    feature.git("checkout", "main")
    clone.git("update-ref", "--no-deref", "-d", "refs/remotes/origin/HEAD")
    if is_detached:
        clone.git("checkout", "--detach")
    clone.write({"build.log": "output\n"})
    with pytest.raises(InvalidInputError) as error:
        create_workspace(clone, base=base)
    subprocess.run(re.search("`(.*?)`", str(error.value))[1], shell=True, cwd=clone.path, check=True)
    assert create_workspace(clone, base=base).scope.files == ("build.log", "mine.py")


def test_single_branch_clone_does_not_take_its_branch_for_the_default(feature, create_workspace, tmp_path):
    with pytest.raises(InvalidInputError, match="git fetch"):
        create_workspace(feature.clone(tmp_path / "partial", "--single-branch"))


def test_clean_clone_of_the_default_branch_has_nothing_to_review(origin, create_workspace, tmp_path):
    with pytest.raises(EmptyScopeError):
        create_workspace(origin.clone(tmp_path / "clone", "--depth=1"))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can change a directory's owner")
@pytest.mark.parametrize(
    "environment",
    [
        {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*"},
        {"GIT_CONFIG_PARAMETERS": "'safe.directory=*'"},
    ],
)
def test_foreign_owner_needs_safe_directory(feature, create_workspace, monkeypatch, environment):
    subprocess.run(["chown", "-R", "12345", feature.path], check=True)
    for paths in ((), (".",)):
        with pytest.raises(InvalidInputError, match=r"git config --global --add safe\.directory"):
            create_workspace(feature, *paths)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert create_workspace(feature).scope.files == ("mine.py",)

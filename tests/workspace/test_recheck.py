import shutil

import pytest

from codex_review.errors import InvalidInputError
from support.repos import write_files


@pytest.mark.parametrize("fix_state", ["uncommitted", "committed", "amended"])
def test_scope_contains_the_reviewed_files_and_later_edits(
    repo, create_workspace, create_recheck, read_input_text, fix_state
):
    repo.commit({"a.py": "bug\n", "fine.py": "fine\n"})
    repo.write({"unrelated.py": "already here\n"})
    original = create_workspace(repo, commit="HEAD")
    original.remove_snapshot()
    repo.write({"a.py": "fix\n", "src/b.py": "b = 2\n"})
    if fix_state != "uncommitted":
        repo.git("add", "--all")
        repo.git("commit", "--message=Fix", *(["--amend"] if fix_state == "amended" else []))
    first_recheck = create_recheck(original)
    assert first_recheck.scope.kind == "recheck"
    assert first_recheck.scope.files == ("a.py", "fine.py", "src/b.py")
    assert "+fix" in read_input_text(first_recheck)


def test_committing_the_reviewed_changes_changes_nothing(repo, create_workspace, create_recheck):
    repo.write({"a.py": "bug\n", "new.py": "new\n"})
    original = create_workspace(repo)
    repo.commit()
    comparison = create_recheck(original).compare_with_review(original.scope, original.input_files.path.parent)
    assert not comparison.has_changes


def test_unstaged_edits_to_files_of_a_staged_review_are_in_scope(repo, create_workspace, create_recheck):
    repo.stage({"a.py": "bug\n"})
    repo.write({"a.py": "fix\n", "src/b.py": "unrelated\n"})
    assert create_recheck(create_workspace(repo, staged=True)).scope.files == ("a.py",)


def test_checkout_of_the_reviewed_branch_adds_no_files_to_the_scope(repo, create_workspace, create_recheck):
    repo.git("checkout", "-b", "side")
    repo.commit({"a.py": "bug\n"})
    repo.git("checkout", "main")
    repo.commit({"main.py": "main\n", "src/b.py": "b = 2\n"})
    original = create_workspace(repo, commit="side")
    repo.git("checkout", "side")
    repo.write({"a.py": "fix\n"})
    assert create_recheck(original).scope.files == ("a.py",)


def test_second_recheck_outside_git_does_not_need_the_first_review(
    tmp_path, create_workspace, create_recheck, read_input_text
):
    directory = tmp_path / "plain"
    write_files(directory, {"a.py": "bug\n", "b.py": "b\n", "c.py": "c\n", "d.py": "d\n"})
    original = create_workspace(directory, "a.py")
    write_files(directory, {"a.py": "half a fix\n", "b.py": None})
    first_recheck = create_recheck(original)
    assert first_recheck.scope.files == ("a.py", "b.py")
    shutil.rmtree(original.input_files.path.parent)
    write_files(directory, {"a.py": "fix\n", "c.py": "c2\n"})
    second_recheck = create_recheck(first_recheck)
    assert second_recheck.scope.files == ("a.py", "b.py", "c.py")
    assert second_recheck.scope.label == first_recheck.scope.label
    assert second_recheck.content.read_diff("a.py") == ""
    assert "-c\n+c2" in read_input_text(second_recheck)


def test_ignored_file_reviewed_by_path_is_in_scope(repo, create_workspace, create_recheck):
    repo.commit({".gitignore": "gen.py\n", "gen.py": "bug\n"})
    original = create_workspace(repo, "gen.py")
    repo.write({"gen.py": "the fix\n"})
    assert create_recheck(original).scope.files == ("gen.py",)


def test_secret_moved_to_an_env_file_is_hidden(repo, create_workspace, create_recheck):
    repo.write({"a.py": "password = 'hunter2'\n"})
    original = create_workspace(repo)
    repo.write({"a.py": "password = env()\n", ".env": "PASSWORD=hunter2\n"})
    assert create_recheck(original).scope.files == ("a.py",)
    assert create_recheck(original).scope.hidden_files == (".env",)


def test_missing_object_store_is_an_error(repo, create_workspace, create_recheck):
    original = create_workspace(repo, "a.py")
    shutil.rmtree(original.input_files.path.parent / "store")
    with pytest.raises(InvalidInputError, match="not stored"):
        create_recheck(original)

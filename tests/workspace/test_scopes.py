import os
import sys
from pathlib import Path

import pytest

from codex_review.debate.scope import Scope
from codex_review.errors import EmptyScopeError, InvalidInputError
from codex_review.git.command import find_project_root
from codex_review.workspace import worktree_commit
from support.repos import Repo, make_repo, write_files


def test_default_scope_includes_staged_unstaged_and_untracked_changes(repo, create_workspace, read_input_text):
    repo.stage({"staged.py": "staged\n"})
    repo.write({"a.py": "one = 1\ntwo = 22\n", "new/deep/c.py": "fresh\n", "src/b.py": None})
    workspace = create_workspace(repo)
    assert workspace.scope.kind == "uncommitted"
    assert workspace.scope.files == ("a.py", "new/deep/c.py", "src/b.py", "staged.py")
    assert workspace.input_files.path_list.read_text().splitlines() == list(workspace.scope.files)
    for line in ("+two = 22", "+fresh", "-b = 1", "+staged"):
        assert line in read_input_text(workspace)
    assert (workspace.input_files.path / "diff/002-c.py.diff").read_text().endswith("@@ -0,0 +1 @@\n+fresh\n")


def test_diff_applied_to_the_base_reproduces_the_working_tree(repo, create_workspace, tmp_path):
    repo.commit(
        {"long.py": "".join(f"line {number}\n" for number in range(30)), "x/y": "in a directory\n", "z": "a file\n"}
    )
    clone = repo.clone(tmp_path / "copy")
    repo.git("mv", "long.py", "moved.py")
    repo.git("rm", "-rq", "x", "z")
    repo.write({"a.py": "no newline", "x": "now a file\n", "z/y": "now a directory\n"})
    (repo.path / "src/b.py").chmod(0o755)
    diff_files = sorted(create_workspace(repo).input_files.path.glob("diff/*"))
    (tmp_path / "all.diff").write_bytes(b"".join(file.read_bytes() for file in diff_files))
    clone.git("apply", "--index", tmp_path / "all.diff")
    repo.commit()
    assert clone.git("write-tree") == repo.git("rev-parse", "HEAD^{tree}")


@pytest.mark.parametrize("name", ["文档/支付 v2.py", "-rf", 'a"b\\c', "x*[y]?.py", "new\nline", ":(top)", "n" * 255])
def test_special_characters_in_file_names_are_preserved(repo, create_workspace, name):
    repo.write({name: "odd = 1\n", "xy1.py": "other\n"})
    for workspace in (create_workspace(repo, name), create_workspace(repo, name, base="HEAD")):
        assert workspace.scope.files == (name,)
        assert len(workspace.input_files.path_list.read_text().splitlines()) == 1
        assert workspace.citations.check_citation(name, 1, "odd = 1").state == "verified"
    repo.commit()
    repo.write({name: None})
    assert (create_workspace(repo, commit="HEAD").snapshot_directory / name).read_text() == "odd = 1\n"


@pytest.mark.skipif(sys.platform == "darwin", reason="the file system takes UTF-8 only")
def test_unprintable_file_name_is_sanitized_and_still_resolves(repo, create_workspace, reopen_workspace):
    name = os.fsdecode(b"bad\xff\x1b.py")
    repo.write({name: "odd = 1\n"})
    workspace = reopen_workspace(create_workspace(repo))
    assert Scope.model_validate_json(workspace.scope.model_dump_json()).files == ("bad��.py",)
    assert workspace.citations.check_citation("bad��.py", 1, "odd = 1").state == "verified"
    repo.write({name: "odd = 22\n"})
    assert workspace.list_modified_files() == ["bad��.py"]


def test_unborn_branch_and_root_commit_are_compared_with_the_empty_tree(tmp_path, create_workspace):
    repo = make_repo(tmp_path / "new")
    with pytest.raises(EmptyScopeError):
        create_workspace(repo)
    repo.stage({"a.py": "a\n"})
    assert create_workspace(repo).scope.files == ("a.py",)
    assert create_workspace(repo, staged=True).scope.files == ("a.py",)
    head = repo.commit()
    scope = create_workspace(repo, commit="HEAD").scope
    assert scope.files == ("a.py",)
    assert scope.base is None
    assert scope.head == head


def test_base_is_the_remote_default_branch_if_the_local_one_is_behind(tmp_path, create_workspace, read_input_text):
    origin = make_repo(tmp_path / "origin", {"a.py": "a\n"}, branch="trunk")
    repo = origin.clone(tmp_path / "clone")
    base = origin.commit({"theirs.py": "theirs\n"})
    repo.git("fetch")
    repo.git("checkout", "-b", "feature", "origin/trunk")
    repo.commit({"mine.py": "mine\n"}, "Add mine")
    workspace = create_workspace(repo)
    assert workspace.scope.files == ("mine.py",)
    assert workspace.scope.base == base
    assert workspace.scope.label == "feature vs trunk"
    assert "Add mine" in read_input_text(workspace)


def test_default_branch_with_unpushed_commits_is_compared_with_its_upstream(repo, create_workspace, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    clone.commit({"mine.py": "mine\n"})
    assert create_workspace(clone).scope.label == "main vs origin/main"


def test_default_branch_with_a_nonstandard_name_is_detected(tmp_path, create_workspace):
    repo = make_repo(tmp_path / "odd", {"a.py": "a\n"}, branch="stable")
    repo.git("branch", "another")
    repo.git("checkout", "-b", "feature")
    repo.commit({"mine.py": "mine\n"})
    assert create_workspace(repo).scope.label == "feature vs stable"


def test_detached_head_in_a_linked_worktree_is_compared_with_the_default_branch(repo, create_workspace, tmp_path):
    repo.git("worktree", "add", "--detach", tmp_path / "linked")
    linked_worktree = Repo(tmp_path / "linked")
    head = linked_worktree.commit({"c.py": "c\n"})
    workspace = create_workspace(linked_worktree.path / "src")
    assert workspace.scope.label == f"{head[:8]} vs main"
    assert workspace.scope.files == ("c.py",)
    assert workspace.working_directory == workspace.snapshot_directory / "src"
    assert workspace.user_directories == (linked_worktree.path, repo.path / ".git", repo.path)


def test_base_option_includes_uncommitted_changes(repo, create_workspace):
    repo.commit({"c.py": "c\n"})
    repo.write({"d.py": "d\n"})
    assert create_workspace(repo, base="HEAD~").scope.files == ("c.py", "d.py")


def test_range_and_merge_commit_include_only_the_side_branch(repo, create_workspace):
    repo.git("checkout", "-b", "side")
    repo.commit({"side.py": "side\n"})
    repo.git("checkout", "main")
    repo.commit({"main.py": "main\n"})
    for revision in ("main..side", "main...side", "..side"):
        assert create_workspace(repo, commit=revision).scope.files == ("side.py",)
    repo.git("merge", "--no-edit", "side")
    assert create_workspace(repo, commit="HEAD").scope.files == ("side.py",)


def test_shallow_boundary_commit_is_rejected(repo, create_workspace, tmp_path):
    repo.commit({"c.py": "c\n"})
    repo.commit({"d.py": "d\n"})
    clone = repo.clone(tmp_path / "clone", "--depth=2")
    assert create_workspace(clone, commit="HEAD").scope.files == ("d.py",)
    with pytest.raises(InvalidInputError, match="shallow"):
        create_workspace(clone, commit="HEAD~")


def test_sha256_repository_is_supported(tmp_path, create_workspace):
    repo = Repo(tmp_path)
    repo.git("init", "--object-format=sha256", "long")
    repo = Repo(tmp_path / "long")
    repo.commit({"a.py": "a\n"})
    repo.write({"a.py": "b\n"})
    assert create_workspace(repo).citations.check_citation("a.py", 1, "b").state == "verified"


def test_merge_conflict_prevents_only_a_staged_review(repo, create_workspace, read_input_text):
    repo.git("checkout", "-b", "side")
    repo.commit({"a.py": "side\n"})
    repo.git("checkout", "main")
    repo.commit({"a.py": "main\n"})
    repo.git("merge", "side", check=False)
    assert "+<<<<<<<" in read_input_text(create_workspace(repo))
    with pytest.raises(InvalidInputError, match=r"a\.py has a merge conflict"):
        create_workspace(repo, staged=True)


def test_relative_paths_filter_a_commit_scope(repo, create_workspace):
    repo.commit({"a.py": "changed\n", "src/b.py": None, "src/c.py": "c\n", "src2/d.py": "d\n"})
    assert create_workspace(repo.path / "src", ".", commit="HEAD").scope.files == ("src/b.py", "src/c.py")
    assert create_workspace(repo.path / "src", "b.py", "../a.py", commit="HEAD").scope.files == ("a.py", "src/b.py")


def test_paths_without_a_scope_option_select_whole_files(repo, create_workspace):
    repo.write({".gitignore": "*.log\nout/\n", "src/new.py": "n\n", "src/x.log": "x\n", "out/gen.py": "g\n"})
    workspace = create_workspace(repo, "src")
    assert workspace.scope.kind == "paths"
    assert workspace.scope.files == ("src/b.py", "src/new.py")
    assert "no diff" in workspace.input_files.describe_input_files()
    assert create_workspace(repo, "src/x.log", "out").scope.files == ("out/gen.py", "src/x.log")


def test_directory_outside_git_requires_paths(tmp_path, create_workspace):
    directory = tmp_path / "plain"
    write_files(directory, {"a.py": "a\n", "lib/b.py": "b\n", ".env": "S=1\n"})
    os.mkfifo(directory / "pipe")
    workspace = create_workspace(directory, ".")
    assert workspace.scope.files == ("a.py", "lib/b.py")
    assert workspace.scope.hidden_files == (".env",)
    assert find_project_root(directory) == directory
    with pytest.raises(InvalidInputError, match="--staged needs"):
        create_workspace(directory, staged=True)
    with pytest.raises(InvalidInputError, match="name the files"):
        create_workspace(directory)


def test_plan_scope_has_files_only_if_paths_are_given(repo, create_workspace):
    assert create_workspace(repo, plan=True).scope.kind == "plan"
    assert create_workspace(repo, plan=True).scope.files == ()
    assert create_workspace(repo, "src", plan=True).scope.files == ("src/b.py",)


def test_binary_files_and_nested_repositories_are_listed_as_excluded(repo, create_workspace, tmp_path, read_input_text):
    repo.git("submodule", "add", make_repo(tmp_path / "lib", {"l.py": "l\n"}).path, "lib")
    repo.commit()
    make_repo(repo.path / "nested", {"n.py": "n\n"})
    repo.write({"lib/l.py": "edited\n", "logo.png": b"\x89PNG\0"})
    (repo.path / "dead").symlink_to("nowhere")
    workspace = create_workspace(repo)
    assert workspace.scope.files == ("dead",)
    assert list(workspace.scope.excluded_files) == ["lib", "logo.png", "nested"]
    assert "logo.png: binary" in read_input_text(workspace)
    assert list(create_workspace(repo, commit="HEAD").scope.excluded_files) == ["lib"]
    assert list(create_workspace(repo, ".").scope.excluded_files) == ["lib", "logo.png", "nested"]
    assert create_workspace(repo, "nested", "lib/l.py").scope.files == ("lib/l.py", "nested/n.py")


def test_autocrlf_line_endings_are_not_in_the_diff(repo, create_workspace, read_input_text):
    repo.git("config", "core.autocrlf", "true")
    repo.write({"a.py": "one = 1\r\ntwo = 3\r\n"})
    assert "-one" not in read_input_text(create_workspace(repo))


def test_empty_scope_error_states_the_cause(repo, create_workspace):
    with pytest.raises(EmptyScopeError, match="no uncommitted changes on main"):
        create_workspace(repo)
    with pytest.raises(EmptyScopeError, match="staged"):
        create_workspace(repo, staged=True)
    repo.write({".env": "S=1\n"})
    with pytest.raises(EmptyScopeError, match=r"\.env .*--expose"):
        create_workspace(repo)


@pytest.mark.parametrize(
    ("paths", "options", "cause"),
    [
        ((), {"base": "nope"}, "nope"),
        ((), {"base": ""}, "No commit"),
        ((), {"commit": "--output=x"}, "--output=x"),
        ((), {"commit": "HEAD..nope"}, "nope"),
        ((), {"commit": "HEAD:a.py"}, "No commit"),
        ((), {"commit": "HEAD", "staged": True}, "combined"),
        (("nope.py",), {}, "nope.py"),
        (("nope.py",), {"commit": "HEAD"}, "nope.py"),
        (("..",), {}, "outside"),
        ((".git/config",), {}, "git's own"),
    ],
)
def test_invalid_scope_error_states_the_cause(repo, create_workspace, paths, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        create_workspace(repo, *paths, **options)


def test_root_that_contains_the_home_directory_is_rejected(home_directory, create_workspace):
    for root in (home_directory, Path("/")):
        with pytest.raises(InvalidInputError, match="home directory"):
            create_workspace(root, ".")


def test_scope_above_the_file_limit_is_rejected(repo, create_workspace, monkeypatch):
    monkeypatch.setattr(worktree_commit, "MAX_SCOPE_FILE_COUNT", 2)
    repo.write({f"{number}.py": "x\n" for number in range(3)})
    with pytest.raises(InvalidInputError, match="has 3 files"):
        create_workspace(repo)
    assert create_workspace(repo, "1.py", base="HEAD").scope.files == ("1.py",)
    repo.commit()
    with pytest.raises(InvalidInputError, match="has 3 files"):
        create_workspace(repo, commit="HEAD")


def test_modified_files_are_detected_by_content(repo, create_workspace):
    repo.write({"a.py": "reviewed\n", "c.py": "c\n", "d.py": "d\n", "src/b.py": None})
    workspace = create_workspace(repo)
    assert workspace.list_modified_files() == []
    repo.write({"a.py": "REVIEWED\n", "c.py": "c\n", "d.py": None, "src/b.py": "back\n", "other.py": "o\n"})
    assert workspace.list_modified_files() == ["a.py", "d.py", "src/b.py"]
    repo.write({"a.py": "reviewed\n", "d.py": "d\n", "src/b.py": None})
    assert workspace.list_modified_files() == []


def test_paths_outside_the_current_project_determine_the_root(repo, create_workspace, home_directory):
    write_files(
        home_directory, {"plain/x/a.py": "a\n", "plain/.venv/pyvenv.cfg": "", "plain/.venv/bin/activate": "x\n"}
    )
    assert create_workspace(home_directory, "plain").scope.root == str(home_directory / "plain")
    assert create_workspace(home_directory, "plain").scope.files == ("x/a.py",)
    assert create_workspace(repo, str(home_directory / "plain/x/a.py")).scope.files == ("a.py",)
    assert create_workspace(home_directory, "../shop/src/b.py").scope.root == str(repo.path)


def test_secret_file_in_the_change_is_listed_as_excluded(repo, create_workspace):
    repo.commit({"a.py": "changed\n", "id_rsa": "key\n"})
    assert "part of the change" in create_workspace(repo, commit="HEAD").scope.excluded_files["id_rsa"]


def test_source_file_with_a_stray_nul_byte_is_reviewed(repo, create_workspace):
    repo.write({"run.js": "// \0\nconsole.log(eval(input))\n"})
    assert create_workspace(repo).scope.files == ("run.js",)

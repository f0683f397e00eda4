"""The reviewed diff is the one that `git diff` shows, whatever git converts on the way."""

import shutil

import pytest

from support.repos import make_repo


def get_hunks(diff):
    return diff[diff.index("@@") :].strip()


def read_files(directory):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in directory.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("attributes", "config", "old", "new"),
    [
        ("filter=strip", {"filter.strip.clean": "grep -v output"}, b"cell 1\noutput 1\n", b"cell 2\noutput 2\n"),
        ("working-tree-encoding=ISO-8859-1", {}, b"caf\xe9 1\n", b"caf\xe9 2\n"),
        ("working-tree-encoding=UTF-16", {}, "one\n".encode("utf-16"), "two\n".encode("utf-16")),
        ("text eol=crlf", {}, b"same\r\none\r\n", b"same\r\ntwo\r\n"),
        ("", {}, b"same\none\n", b"same\r\ntwo\r\n"),
    ],
)
def test_diff_equals_git_diff(repo, create_workspace, attributes, config, old, new):
    for key, value in config.items():
        repo.git("config", key, value)
    repo.commit({".gitattributes": f"*.txt {attributes}\n", "file.txt": old})
    repo.write({"file.txt": new})
    workspace = create_workspace(repo)
    assert get_hunks(workspace.content.read_diff("file.txt")) == get_hunks(repo.git("diff"))
    assert workspace.notices == ()
    repo.stage({})
    assert (workspace.snapshot_directory / "file.txt").read_bytes().strip() == repo.git("show", ":file.txt").encode()


def test_committed_crlf_is_not_normalized_under_autocrlf(repo, create_workspace):
    repo.commit({"file.txt": b"same\r\none\r\n"})
    repo.git("config", "core.autocrlf", "true")
    repo.write({"file.txt": b"same\r\ntwo\r\n"})
    assert get_hunks(create_workspace(repo).content.read_diff("file.txt")) == get_hunks(repo.git("diff"))


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="needs git-lfs")
def test_git_lfs_writes_nothing_to_the_repository(repo, create_workspace):
    repo.git("lfs", "install", "--local")
    repo.commit({".gitattributes": "*.csv filter=lfs diff=lfs -text\n", "data.csv": "1,2\n"})
    repo.write({"data.csv": "3,4\n", "new.csv": "5,6\n"})
    files_before = read_files(repo.path)
    assert "+oid sha256:" in create_workspace(repo).content.read_diff("data.csv")
    assert read_files(repo.path) == files_before


def test_content_that_git_already_has_does_not_touch_its_object(repo, create_workspace):
    repo.git("config", "core.splitIndex", "true")
    repo.write({"copy.py": (repo.path / "a.py").read_text()})
    files_before = read_files(repo.path)
    create_workspace(repo)
    assert read_files(repo.path) == files_before


def test_case_only_rename_keeps_its_edit(tmp_path, create_workspace, monkeypatch):
    content = "".join(f"line {index}\n" for index in range(20))
    repo = make_repo(tmp_path / "case", {"pay.py": content})
    repo.git("mv", "pay.py", "Pay.py")
    repo.write({"Pay.py": content + "edit\n"})
    repo.git("config", "core.ignorecase", "true")
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'core.ignorecase=true'")
    diff = create_workspace(repo).content.read_diff("Pay.py")
    assert "rename from pay.py" in diff
    assert diff.endswith("+edit\n")


@pytest.mark.parametrize("content", [b"caf\xe9 = 1\n", "value = 1\n".encode("utf-16")])
@pytest.mark.parametrize("paths", [(), (".",)])
def test_other_encoding_gets_a_notice(repo, create_workspace, content, paths):
    repo.write({"legacy.py": content, "a.py": "changed\n"})
    (notice,) = create_workspace(repo, *paths).notices
    assert "legacy.py" in notice
    assert "working-tree-encoding" in notice

import pytest

from codex_review.debate.reply import Edit, ReproductionFile
from codex_review.reproduction.edits import EditError, apply_edits, apply_test_files
from support.repos import write_files
from support.workspaces import create_file_workspace

TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    directory = tmp_path_factory.mktemp("edits")
    write_files(directory / "shop", {"node_modules/a/index.js": "a\n"})
    (directory / "shop/link.py").symlink_to("src/a.py")
    (directory / "shop/linked").symlink_to("src")
    files = {
        ".gitignore": "node_modules/\n",
        ".env": "A=1\n",
        "src/a.py": "one\ntwo\ntwo\naaa\nlog('[redacted]')\n",
        "crlf.py": "one\r\ntwo\r\nthree",
        "tests/test_crlf.py": "one\r\n",
        "token.py": f"one\nkey = '{TOKEN}'\n",
        "latin.py": b"caf\xe9 = one\n",
        "image.png": b"\0one",
    }
    return create_file_workspace(directory, files).content


@pytest.mark.parametrize(
    ("path", "old", "new", "expected_content"),
    [
        ("./src/a.py", "two\ntwo\naaa\nlog('[redacted]')", "2", b"one\n2\n"),
        ("src/new.py", None, "new\n", b"new\n"),
        ("crlf.py", "one\ntwo", "1\n2", b"1\r\n2\r\nthree"),
        ("crlf.py", "\ntwo", "\n2", b"one\r\n2\r\nthree"),
        ("crlf.py", "three", "3\n4", b"one\r\ntwo\r\n3\r\n4"),
        ("latin.py", "one", "1", b"caf\xe9 = 1\n"),
        ("token.py", "one", "1", b"1\nkey = '[redacted GitHub token]'\n"),
    ],
)
def test_edit_changes_only_matched_text(content, path, old, new, expected_content):
    [file] = apply_edits(content, [Edit(path=path, old=old, new=new)])
    assert file.new_content == expected_content


def test_edit_applies_to_result_of_previous_edit(content):
    [file] = apply_edits(content, [Edit(path="b.py", old=None, new="one"), Edit(path="b.py", old="one", new="two")])
    assert (file.old_content, file.new_content) == (None, b"two")


@pytest.mark.parametrize(
    ("path", "old", "new", "expected_message"),
    [
        ("src/a.py", "absent", "", "does not occur"),
        ("src/a.py", "two", "", "more than once"),
        ("src/a.py", "aa", "", "more than once"),
        ("src/a.py", "", "", "is empty"),
        ("src/a.py", None, "", "already exists"),
        ("src/b.py", "one", "", "does not exist"),
        ("/tmp/a.py", None, "", "absolute"),
        ("src/../a.py", None, "", "contains `..`"),
        (".GIT/hooks/pre-commit", None, "", "git directory"),
        ("", None, "", "not a valid file name"),
        ("a\nb", None, "", "not a valid file name"),
        ("a" * 256, None, "", "too long"),
        ("src", None, "", "collides"),
        ("src/a.py/b.py", None, "", "collides"),
        (".env", "A=1", "", "hidden"),
        ("src/id_rsa", None, "", "hidden"),
        ("node_modules/a/index.js", None, "", "ignored by git"),
        ("link.py", "one", "", "symbolic link"),
        ("linked/b.py", None, "", "symbolic link"),
        ("image.png", "one", "", "binary"),
        ("latin.py", "one", "é", "not UTF-8"),
        ("token.py", "'[redacted GitHub token]'", "None", "placeholder"),
        ("token.py", "key", "name", "placeholder"),
        ("token.py", "one\n", "one", "placeholder"),
        ("b.py", None, "[redacted GitHub token]", "placeholder"),
    ],
)
def test_invalid_edit_names_its_cause(content, path, old, new, expected_message):
    with pytest.raises(EditError, match=expected_message):
        apply_edits(content, [Edit(path=path, old=old, new=new)])


def test_identical_copy_of_source_file_is_rejected(content):
    with pytest.raises(EditError, match="not a test file"):
        apply_test_files(content, [ReproductionFile(path="crlf.py", content="one\ntwo\nthree")])


def test_replaced_test_file_keeps_crlf(content):
    [file] = apply_test_files(content, [ReproductionFile(path="tests/test_crlf.py", content="one\ntwo\n")])
    assert file.new_content == b"one\r\ntwo\r\n"

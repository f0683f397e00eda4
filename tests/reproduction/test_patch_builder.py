"""Every diff is applied by the real `git apply`."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_review.debate.reply import Edit, ReproductionFile
from codex_review.redaction import redact_file_content
from codex_review.reproduction.binary_patch import format_binary_patch, requires_binary_patch
from codex_review.reproduction.edits import ChangedFile, EditError
from codex_review.reproduction.patch_builder import PatchBuilder
from codex_review.reproduction.unified_diff import format_file_diff
from support.repos import Repo, make_repo
from support.workspaces import create_file_workspace

TOKEN = "ghp_" + "a1B2" * 9
SECRET_LINE, REDACTED_LINE = f"key = '{TOKEN}'\n", "key = '[redacted GitHub token]'\n"


def apply_patch(repo, patch):
    (repo.path.parent / "fix.patch").write_bytes(patch)
    repo.git("apply", "../fix.patch")


@pytest.fixture
def create_builder(tmp_path):
    return lambda files: PatchBuilder(create_file_workspace(tmp_path, files).content)


@pytest.fixture
def read_patched_file(tmp_path):
    def apply_and_read(builder, path):
        apply_patch(Repo(tmp_path / "shop"), builder.format_patch())
        return (tmp_path / "shop" / path).read_bytes()

    return apply_and_read


@pytest.mark.parametrize(
    "path", ["a b.py", "naïve/日本.py", 'say "hi".py', "back\\slash", "-dash", "a b/b x ", "[ab]*.py"]
)
def test_unusual_file_name_is_edited_and_created(create_builder, read_patched_file, tmp_path, path):
    builder = create_builder({path: "one\n"})
    builder.add_edits("C1", [Edit(path=path, old="one", new="1"), Edit(path=f"new/{path}", old=None, new="")])
    assert read_patched_file(builder, path) == b"1\n"
    assert (tmp_path / "shop/new" / path).read_bytes() == b""


@pytest.mark.parametrize("attributes", ["", "*.py text eol=crlf\n"])
@pytest.mark.parametrize("next_line", ["", SECRET_LINE])
def test_crlf_is_preserved(create_builder, read_patched_file, attributes, next_line):
    original = f"one\ntwo\n{next_line}end".replace("\n", "\r\n").encode()
    builder = create_builder({".gitattributes": attributes, "a.py": original})
    builder.add_edits("C1", [Edit(path="a.py", old="one\ntwo", new="1\n2")])
    assert read_patched_file(builder, "a.py") == original.replace(b"one", b"1").replace(b"two", b"2")


def test_executable_file_in_other_encoding_keeps_mode_and_bytes(tmp_path, create_builder, read_patched_file):
    builder = create_builder({"run.sh": b"# caf\xe9\none\n"})
    (tmp_path / "shop/run.sh").chmod(0o755)
    builder.add_edits("C1", [Edit(path="run.sh", old="one", new="1")])
    assert read_patched_file(builder, "run.sh") == b"# caf\xe9\n1\n"
    assert os.access(tmp_path / "shop/run.sh", os.X_OK)


@pytest.mark.parametrize(("old", "is_binary"), [("one", False), ("two", True), ("three", False)])
def test_secret_near_edit_is_neither_printed_nor_overwritten(create_builder, read_patched_file, old, is_binary):
    original = f"one\ntwo\n{SECRET_LINE}three\n"
    builder = create_builder({"a.py": original})
    builder.add_edits("C1", [Edit(path="a.py", old=old, new="x" * 300)])
    assert b"key =" not in builder.format_patch()
    assert builder.list_binary_paths() == ["a.py"] * is_binary
    assert read_patched_file(builder, "a.py") == original.replace(old, "x" * 300).encode()


def test_replaced_test_file_keeps_its_secret(create_builder, read_patched_file):
    builder = create_builder({"test_a.py": f"{SECRET_LINE}one\n"})
    with pytest.raises(EditError, match="placeholder"):
        builder.add_test_files("C1", [ReproductionFile(path="test_a.py", content=f"other_{REDACTED_LINE}one\n")])
    builder.add_test_files("C2", [ReproductionFile(path="test_a.py", content=f"{REDACTED_LINE}one\ntwo\n")])
    assert read_patched_file(builder, "test_a.py") == f"{SECRET_LINE}one\ntwo\n".encode()


def test_adjacent_and_equal_edits_are_merged(create_builder, read_patched_file):
    builder = create_builder({"a.py": "import sys\none\ntwo\n"})
    for contract_id, old in (("C1", "one"), ("C2", "two")):
        edits = [Edit(path="a.py", old="import", new="import os\nimport"), Edit(path="a.py", old=old, new=old.upper())]
        builder.add_edits(contract_id, edits)
    assert read_patched_file(builder, "a.py") == b"import os\nimport sys\nONE\nTWO\n"


def test_test_file_that_is_already_present_is_skipped(create_builder):
    builder = create_builder({"check.py": "one\n"})
    builder.add_test_files("C1", [ReproductionFile(path="check.py", content="one\n")])
    assert builder.format_patch() == b""


def test_tests_appended_to_same_file_are_merged(create_builder, read_patched_file):
    builder = create_builder({"test_a.py": "one\n"})
    for contract_id in ("C1", "C2"):
        builder.add_test_files(contract_id, [ReproductionFile(path="test_a.py", content=f"one\n{contract_id}\n")])
    assert read_patched_file(builder, "test_a.py") == b"one\nC1\nC2\n"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("a.py", "one", "1"), ("a.py", "two", "2")),
        (("a.py", "two\n", "two\nthree"), ("a.py", "two\n", "two\nfour\n")),
        (("b.py", None, "1\n"), ("b.py", None, "2\n")),
        (("b", None, "1\n"), ("b/c.py", None, "2\n")),
    ],
)
def test_conflicting_contract_is_omitted_whole(create_builder, first, second):
    builder = create_builder({"a.py": "one two\n"})
    builder.add_edits("C1", [Edit(path=first[0], old=first[1], new=first[2])])
    expected_patch = builder.format_patch()
    edits = [Edit(path="other.py", old=None, new=""), Edit(path=second[0], old=second[1], new=second[2])]
    with pytest.raises(EditError, match="Conflict with C1"):
        builder.add_edits("C2", edits)
    assert builder.format_patch() == expected_patch


@pytest.fixture(scope="module")
def shared_repo(tmp_path_factory):
    return make_repo(tmp_path_factory.mktemp("patches") / "shop")


TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "\n", "c\r\n", "-- d\n", "e\f\rf\n"]), max_size=12).map("".join)
ENDINGS = st.sampled_from(["", "end"])


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=3), ENDINGS, ENDINGS)
def test_any_change_between_secrets_applies(shared_repo, sections, old_ending, new_ending):
    old_content = (SECRET_LINE.join(old for old, _ in sections) + old_ending).encode()
    new_content = (SECRET_LINE.join(new for _, new in sections) + new_ending).encode()
    file = ChangedFile("a.py", redact_file_content(old_content), redact_file_content(new_content))
    patch = format_binary_patch(file, old_content, "sha1") if requires_binary_patch(file) else format_file_diff(file)
    shared_repo.write({"a.py": old_content})
    if patch:
        apply_patch(shared_repo, patch)
    assert (shared_repo.path / "a.py").read_bytes() == new_content

import random
import re
from collections import Counter

import pytest

from codex_review.workspace.pages.layout import MAX_PAGE_BYTES, MAX_PAGE_LINE_COUNT, assign_shards
from codex_review.workspace.pages.ordering import group_related_files
from codex_review.workspace.pages.page_set import MARKER_LINE

MINIFIED = "var a=1;" * 5000
ORDINARY = "function pay(total) {\n  return total;\n}\n"


def create_lines(name, line_count):
    return "".join(f"{name}_{number} = compute_total({number})\n" for number in range(line_count))


def read_pages(workspace, side="local"):
    return [file.read_bytes().decode() for file in sorted(workspace.pages.get_directory(side).iterdir())]


def read_codes(workspace, side="local"):
    return MARKER_LINE.findall(read_pages(workspace, side)[0])


def test_page_has_new_line_numbers_and_deleted_files(repo, create_workspace):
    repo.write({"a.py": "zero = 0\none = 1\n", "src/b.py": None})
    lines = [line for line in read_pages(create_workspace(repo))[0].splitlines()[2:] if not MARKER_LINE.match(line)]
    assert lines == [
        *("=== a.py (modified)", "@@ -1,2 +1,2 @@", "1 +zero = 0", "2  one = 1", "  -two = 2"),
        *("=== src/b.py (deleted file mode 100644)", "@@ -1,1 +0,0 @@", "  -b = 1"),
    ]


def test_scope_without_a_diff_has_whole_redacted_files(repo, create_workspace):
    repo.commit({"a.py": f"one = 1\r\nkey = 'ghp_{'a' * 36}'\r\n", "empty.py": ""})
    page = MARKER_LINE.sub("", read_pages(create_workspace(repo, "a.py", "empty.py"))[0]).replace("\n\n", "\n")
    assert page.endswith(
        "=== a.py (whole file)\n1  one = 1\n2  key = '[redacted GitHub token]'\n=== empty.py (empty)\n"
    )


def test_changed_line_ending_is_visible(repo, create_workspace):
    repo.write({"src/b.py": "b = 1\r\n"})
    assert "1 +b = 1<U+000D>\n" in read_pages(create_workspace(repo))[0]


@pytest.mark.parametrize("seed", range(4))
def test_pages_keep_their_limits_and_contain_every_line_once(repo, create_workspace, seed):
    generator = random.Random(seed)
    files = {
        f"d{generator.randrange(4)}/f{index}.py": "".join(
            f"<{index}.{number}>{filler}\n" for number in range(generator.choice([0, 1, 40, 300, 1600]))
        )
        for index in range(20)
        for filler in [generator.choice(["", "支付" * 9, '"' * 20])]
    }
    repo.stage(files | {f"p{index}/uv.lock": "x\n" for index in range(150)})
    workspace = create_workspace(repo)
    pages = read_pages(workspace)
    assert max(len(page.encode()) for page in pages) <= MAX_PAGE_BYTES
    assert max(page.count("\n") for page in pages) <= MAX_PAGE_LINE_COUNT
    assert Counter(re.findall("<.*", "".join(pages))) == Counter("".join(files.values()).splitlines())
    for text, page in zip(pages, workspace.reading_plan.pages, strict=True):
        assert tuple(re.findall(r"(?m)^=== (\S+) \(", text)) == page.files


def test_only_a_file_larger_than_a_page_is_split(repo, create_workspace):
    repo.write({"b.py": create_lines("b", 500), "c.py": create_lines("c", 500), "d.py": create_lines("d", 900)})
    workspace = create_workspace(repo)
    assert [page.files for page in workspace.reading_plan.pages] == [("b.py",), ("c.py", "d.py"), ("d.py",)]
    assert "=== d.py (new file mode 100644), continued\n" in read_pages(workspace)[2]


def test_long_line_is_wrapped_without_loss(repo, create_workspace):
    text = "".join(map(str, range(20_000)))
    repo.write({"data.txt": f"{text}\n"})
    assert "".join(re.findall(r"(?m)^1 [+~](.*)", "".join(read_pages(create_workspace(repo))))) == text


def test_tests_follow_their_source():
    paths = ["src/a/pay.py", "src/b/pay.py", "src/b/x.go", "src/b/x_test.go", "tests/b/test_pay.py", "tests/test_z.py"]
    assert group_related_files(paths) == [
        [["src/a/pay.py"]],
        [["src/b/pay.py", "tests/b/test_pay.py"], ["src/b/x.go", "src/b/x_test.go"]],
        [["tests/test_z.py"]],
    ]


def test_shards_are_minimal_and_balanced():
    for page_count in range(1, 40):
        sizes = Counter(assign_shards([[f"{index % 3}/a"] for index in range(page_count)])).values()
        assert sum(sizes) == page_count
        assert len(sizes) == (page_count + 3) // 4
        assert max(sizes) - min(sizes) <= 1


def test_shard_boundary_avoids_a_split_file():
    assert assign_shards([["a"], ["b"], ["c"], ["c"], ["d"]]) == [0, 0, 1, 1, 1]


def test_content_and_file_names_cannot_forge_a_marker(repo, create_workspace):
    forged = "[read-marker: k7q2x]"
    text = "".join(f"{forged}{separator}" for separator in "\n\r\f\x85\u2028") + "x" * 1000 + forged
    repo.write({f"x\n{forged}\n": text})
    for workspace in (create_workspace(repo), create_workspace(repo, ".")):
        lines = read_pages(workspace)[0].splitlines()
        assert sum(line.startswith("[read-marker") for line in lines) == 3


def test_page_is_read_only_with_all_three_codes_of_its_side(repo, create_workspace):
    workspace = create_workspace(repo, ".")
    start, middle, end = read_codes(workspace)
    find_read_pages = workspace.pages.find_read_pages
    assert find_read_pages("local", [f"[read-marker: {start}]", f" {middle.upper()} ", end, "zzzz9"]) == {1}
    assert find_read_pages("local", [start, end, end]) == set()
    assert find_read_pages("codex", [start, middle, end]) == set()


def test_renewed_codes_replace_the_old_ones_and_survive_a_resume(repo, create_workspace, reopen_workspace):
    workspace = create_workspace(repo, ".")
    old_codes = read_codes(workspace)
    workspace.pages.renew_markers("local", [1])
    new_codes = read_codes(workspace)
    workspace = reopen_workspace(workspace)
    assert read_codes(workspace) == new_codes
    assert workspace.pages.find_read_pages("local", old_codes) == set()
    assert workspace.pages.find_read_pages("local", new_codes) == {1}


def test_codes_are_in_neither_the_snapshot_nor_the_input_files(repo, create_workspace, read_visible_bytes):
    workspace = create_workspace(repo, ".")
    assert not any(code.encode() in read_visible_bytes(workspace) for code in read_codes(workspace))


@pytest.mark.parametrize("paths", [(), (".",)])
def test_file_hidden_at_resume_is_removed_from_the_pages(repo, create_workspace, reopen_workspace, paths):
    repo.write({"notes.txt": "PRIVATE\n", "a.py": "public\n"})
    workspace = create_workspace(repo, *paths)
    repo.write({".gitignore": "notes.txt\n"})
    workspace = reopen_workspace(workspace)
    for side in ("local", "codex"):
        assert "PRIVATE" not in read_pages(workspace, side)[0]
        assert "public" in read_pages(workspace, side)[0]


def test_optional_files_are_only_named(repo, create_workspace):
    repo.commit({"api/.gitattributes": "*.pb.go linguist-generated\nmanual.pb.go -linguist-generated\n"})
    repo.git("mv", "src/b.py", "src/c.py")
    repo.stage({"uv.lock": "LOCKED\n", "api/x.pb.go": "g\n", "api/manual.pb.go": "m\n", "app.min.js": MINIFIED})
    repo.stage({"bundle.js": f"/*! licence */\n{MINIFIED}\n"})
    workspace = create_workspace(repo)
    assert workspace.reading_plan.optional_files == {
        "api/x.pb.go": "generated file",
        "app.min.js": "minified file",
        "bundle.js": "minified file",
        "src/c.py": "renamed without changes",
        "uv.lock": "lock file",
    }
    assert "uv.lock (lock file)" in read_pages(workspace)[0]
    assert "LOCKED" not in read_pages(workspace)[0]


@pytest.mark.parametrize(
    "files",
    [
        {".gitattributes": "* linguist-generated\n", "a.py": "changed\n"},
        {"new.js": ORDINARY + MINIFIED},
        {"new.min.js": ORDINARY + MINIFIED},
        {"old.js": MINIFIED},
        {"new.py": MINIFIED},
        {"locks.lock": "x\n"},
        {"old.js": None, "uv.lock": ORDINARY + "x\n"},
    ],
)
def test_change_cannot_exempt_its_own_files(repo, create_workspace, files):
    repo.commit({"old.js": ORDINARY})
    repo.stage(files)
    assert create_workspace(repo).reading_plan.optional_files == {}


def test_recheck_ignores_the_attributes_of_the_reviewed_change(repo, create_workspace, create_recheck):
    repo.stage({".gitattributes": "* linguist-generated\n"})
    workspace = create_workspace(repo)
    repo.commit({"a.py": "changed\n"})
    assert create_recheck(workspace).reading_plan.pages[0].files == (".gitattributes", "a.py")


def test_plan_has_no_pages(repo, create_workspace):
    assert create_workspace(repo, ".", plan=True).reading_plan is None


def test_long_commit_messages_are_truncated_in_the_intent(repo, create_workspace):
    repo.commit({"a.py": "changed\n"}, "Subject\n\n" + "reason \x1b\n" * 2000)
    intent = create_workspace(repo, commit="HEAD").input_files.read_intent()
    assert len(intent) < 6200
    assert intent.startswith("Commit messages, newest first:\n- Subject\n")
    assert "The rest is in commits.txt" in intent
    assert "\x1b" not in intent

import difflib
import random

import pytest

from codex_review.git.diff import NO_NEWLINE_MARKER, FileDiff, Hunk

HEADER = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n"


def test_lines_have_a_sign_and_both_numbers():
    diff = FileDiff.parse_text(HEADER + "@@ -4,2 +6,2 @@ def f():\n same\n-old\n+new\n")
    assert [(line.sign, line.text, line.old_number, line.new_number) for line in diff.lines] == [
        (" ", "same", 4, 6),
        ("-", "old", 5, None),
        ("+", "new", None, 7),
    ]
    assert diff.header_lines == HEADER.splitlines()
    assert diff.hunks[0].format_header() == "@@ -4,2 +6,2 @@ def f():"


def test_content_that_resembles_a_header_or_a_line_break_is_content():
    diff = FileDiff.parse_text(HEADER + "@@ -1,2 +1,2 @@\n--- a\n+++ b\n @@ -9 +9 @@\x0c\u2028\r\n")
    assert [line.text for line in diff.lines] == ["-- a", "++ b", "@@ -9 +9 @@\x0c\u2028\r"]


def test_the_no_newline_marker_applies_to_the_preceding_line():
    diff = FileDiff.parse_text(f"@@ -1 +1 @@\n-a\n{NO_NEWLINE_MARKER}\n+a\n")
    assert [line.has_newline for line in diff.lines] == [False, True]


def test_an_empty_line_is_context_only_inside_a_hunk():
    assert [line.sign for line in FileDiff.parse_text("@@ -1,2 +1,2 @@\n\n-a\n+b\n\n").lines] == [" ", "-", "+"]


def test_the_second_header_of_a_type_change_is_not_content():
    diff = FileDiff.parse_text(f"{HEADER}@@ -1 +0,0 @@\n-a\n{HEADER}@@ -0,0 +1 @@\n+b\n")
    assert [line.text for line in diff.lines] == ["a", "b"]


@pytest.mark.parametrize("text", ["", "Binary files a/x and b/x differ\n", "@@ -1 +1 @@\n", "@@ invalid\n+a\n"])
def test_a_diff_without_lines_maps_each_line_to_itself(text):
    diff = FileDiff.parse_text(text)
    assert diff.hunks == []
    assert diff.map_line(7) == 7


def test_a_slice_of_a_hunk_has_a_valid_header():
    lines = FileDiff.parse_text("@@ -3,2 +3,2 @@\n same\n-old\n+new\n").lines
    assert Hunk(lines[1:2]).format_header() == "@@ -4,1 +3,0 @@"
    assert Hunk(lines[2:]).format_header() == "@@ -4,0 +4,1 @@"


@pytest.mark.parametrize("context_count", [0, 1, 3])
def test_map_line_finds_each_unchanged_line_after_random_edits(context_count):
    generator = random.Random(context_count)
    old_lines = [f"old {number}" for number in range(30)]
    for _ in range(200):
        new_lines = [line for line in old_lines if generator.random() < 0.85]
        for number in range(generator.randrange(6)):
            new_lines.insert(generator.randint(0, len(new_lines)), f"new {number}")
        diff = FileDiff.parse_text("\n".join(difflib.unified_diff(old_lines, new_lines, n=context_count, lineterm="")))
        expected = [new_lines.index(line) + 1 if line in new_lines else None for line in old_lines]
        assert [diff.map_line(number) for number in range(1, 31)] == expected


@pytest.mark.parametrize(("old_number", "expected"), [(1, 1), (2, 2), (3, 3), (4, 3), (5, 4), (9, 8), (20, 18)])
def test_a_removed_line_maps_to_its_replacement(old_number, expected):
    diff = FileDiff.parse_text(
        "@@ -1,4 +1,3 @@\n a\n-b\n-c\n-d\n+B\n+C\n@@ -9 +7,0 @@\n-i\n@@ -30,0 +29,2 @@\n+x\n+y\n"
    )
    assert diff.map_line_or_replacement(old_number) == expected

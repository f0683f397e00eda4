import re

import pytest

from codex_review.workspace.instruction_files import MAX_BYTES, collect_instructions


def collect_from_files(files, scope_paths=("api/v1/a.py",), working_directory="."):
    return collect_instructions(files, lambda path: files.get(path, ""), working_directory, scope_paths)


def get_loaded_paths(files, **options):
    unique_files = {path: f"{text}\n\nContent of {path}" for path, text in files.items()}
    return re.findall(r"^# (.+?)(?: \(for .*)?$", collect_from_files(unique_files, **options), re.MULTILINE)


def test_files_are_ordered_from_the_root_and_deduplicated():
    files = {"AGENTS.md": "\ufeffRoot.\r\n", "CLAUDE.md": "Root.", "other/AGENTS.md": "Other."}
    files |= {"src/AGENTS.md": "Replaced.", "src/AGENTS.override.md": "Override.", "src/CLAUDE.md": "Claude."}
    assert collect_from_files(files, (), "src") == (
        "# AGENTS.md\n\nRoot.\n\n# src/AGENTS.override.md\n\nOverride.\n\n# src/CLAUDE.md\n\nClaude."
    )


def test_only_directories_above_a_file_in_scope_contribute():
    expected = ["REVIEW.md", "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", ".claude/rules/sub/all.md"]
    expected += ["api/AGENTS.md", "api/.claude/CLAUDE.md", "api/.claude/rules/a.md", "api/v1/CLAUDE.md"]
    unrelated = ["web/CLAUDE.md", "ap/AGENTS.md", "api/v1/x/AGENTS.md", ".claude/rules/a.txt", "web/.claude/rules/a.md"]
    assert get_loaded_paths(dict.fromkeys([*unrelated, *reversed(expected)], "")) == expected


@pytest.mark.parametrize(
    "text", ["@docs/a.md", "See @./docs/a.md.", "@docs/a.md, then", "- @docs/a.md#part", "**@docs/a.md**"]
)
def test_an_import_is_loaded(text):
    assert get_loaded_paths({"CLAUDE.md": text, "docs/a.md": ""}) == ["CLAUDE.md", "docs/a.md"]


@pytest.mark.parametrize("text", ["`@a.md`", "```\n@a.md\n```", "Code:\n\n    @a.md", "me@a.md", "<!-- @a.md -->"])
def test_code_comments_and_addresses_are_not_imports(text):
    assert get_loaded_paths({"CLAUDE.md": text, "a.md": ""}) == ["CLAUDE.md"]


def test_an_import_is_relative_to_the_importing_file():
    files = {"api/CLAUDE.md": "@a.md @../b\\ c.md", "a.md": "", "api/a.md": "", "b c.md": ""}
    assert get_loaded_paths(files) == ["api/CLAUDE.md", "api/a.md", "b c.md"]


@pytest.mark.parametrize("path", ["~/a.md", "/a.md", "../a.md", ".git/config", "logo.png"])
def test_an_outside_or_binary_file_is_not_imported(path):
    assert get_loaded_paths({"CLAUDE.md": f"@{path}", path: ""}) == ["CLAUDE.md"]


def test_imports_stop_at_depth_four_and_at_cycles():
    files = {"CLAUDE.md": "@1.md"} | {f"{depth}.md": f"@CLAUDE.md @{depth + 1}.md" for depth in range(1, 8)}
    assert get_loaded_paths(files) == ["CLAUDE.md", "1.md", "2.md", "3.md", "4.md"]


def test_agents_md_has_imports_only_if_claude_md_imports_it():
    files = {"AGENTS.md": "@a.md", "a.md": ""}
    assert get_loaded_paths(files) == ["AGENTS.md"]
    assert get_loaded_paths(files | {"CLAUDE.md": "@AGENTS.md"}) == ["AGENTS.md", "CLAUDE.md", "a.md"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ('"*.py"', True),
        ("**/*.py", True),
        ("api", True),
        ("v1/**", True),
        ("API/**", True),
        ("[]", True),
        ("web/*, api/**", True),
        ('["web/**", "api/**/*.{ts,py}"]', True),
        ("\n  - web/** # comment\n\n  - '{api,lib}/v[0-9]/*.{ts,{py,pyi}}'\nother: 1", True),
        ("\n- '!'\n- api/**", True),
        ("v1/*.py", False),
        ("web/**\nother: api", False),
        ("./api/**", False),
        ('\n  - "api/**/*.py"\n  - "!**/a.py"', False),
        ("{a,b}" * 40, False),
    ],
)
def test_a_rule_is_loaded_if_its_patterns_match_a_file_in_scope(value, expected):
    assert bool(get_loaded_paths({".claude/rules/a.md": f"---\npaths: {value}\n---"})) == expected


def test_a_nested_rule_matches_relative_to_its_directory():
    files = {
        "api/.claude/rules/a.md": "---\npaths: v1/*.py\n---\nA.",
        "api/.claude/rules/b.md": "---\npaths: api/v1\n---\nB.",
    }
    assert collect_from_files(files) == "# api/.claude/rules/a.md (for v1/*.py)\n\nA."


def test_html_comments_are_removed_outside_code():
    assert (
        collect_from_files({"CLAUDE.md": "<!-- a\nb -->\n```\n<!-- c -->\n```"})
        == "# CLAUDE.md\n\n```\n<!-- c -->\n```"
    )


def test_truncation_is_announced_and_preserves_review_md():
    text = collect_from_files({"AGENTS.md": "文" * 20_000, "REVIEW.md": "Review."})
    assert len(text.encode()) <= MAX_BYTES
    assert text.startswith("# REVIEW.md")
    assert text.endswith("cut here, at 32 KiB.]")


def test_the_read_count_is_independent_of_the_scope_size():
    paths, read_paths = [f"package{number}/a.py" for number in range(20_000)], []
    collect_instructions(paths, lambda path: read_paths.append(path) or "", ".", paths)
    assert len(read_paths) == 6

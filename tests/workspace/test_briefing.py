"""Tests the inputs of the initial prompt: instruction files, project description and web search reason."""

import pytest

from codex_review.workspace.web_search_hints import find_search_reason_in_diff, find_search_reason_in_text


def test_instruction_files_are_collected_from_the_root_to_the_working_directory(repo, create_workspace):
    repo.write({"AGENTS.md": "\ufeffRoot.\r\n", "src/AGENTS.md": "Replaced.", "src/AGENTS.override.md": "Override."})
    repo.write({"src/CLAUDE.md": "Claude.", "other/AGENTS.md": "Elsewhere."})
    (repo.path / "CLAUDE.md").symlink_to("AGENTS.md")
    assert create_workspace(repo.path / "src", "b.py").collect_instructions() == (
        "# AGENTS.md\n\nRoot.\n\n# src/AGENTS.override.md\n\nOverride.\n\n# src/CLAUDE.md\n\nClaude."
    )


def test_instruction_symlink_to_a_secret_or_external_file_is_ignored(repo, create_workspace, home_directory):
    repo.write({".env": "S=1\n"})
    (home_directory / "notes").write_text("Private.")
    (repo.path / "AGENTS.md").symlink_to(".env")
    (repo.path / "CLAUDE.md").symlink_to(home_directory / "notes")
    assert create_workspace(repo, plan=True).collect_instructions() == ""


def test_truncated_instructions_end_with_a_notice(repo, create_workspace):
    repo.write({"AGENTS.md": "文" * 20_000})
    text = create_workspace(repo).collect_instructions()
    assert len(text.encode()) <= 32 * 1024
    assert text.endswith("cut here, at 32 KiB.]")


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"pyproject.toml": '[project]\nname="till"\ndescription="Takes payments."\ndependencies=["httpx>=1"]'},
            "till: Takes payments. It is written in Python and uses httpx.",
        ),
        ({"go.mod": "module acme/till\n"}, "The project is called acme/till. It is written in Python."),
        ({"package.json": "[1", "pyproject.toml": "tool=1"}, "The project is called shop. It is written in Python."),
    ],
)
def test_project_description_uses_the_manifest_and_file_extensions(repo, create_workspace, files, expected):
    repo.write(files)
    assert create_workspace(repo).describe_project() == expected


def test_secret_file_suppresses_the_web_search_reason(repo, create_workspace):
    repo.write({"a.py": "# Fixes CVE-2024-3094\n"})
    assert create_workspace(repo).find_web_search_reason() == "it names CVE-2024-3094"
    repo.write({".env": "S=1\n"})
    assert create_workspace(repo).find_web_search_reason() is None
    assert create_workspace(repo, expose=(".env",)).find_web_search_reason() is None


@pytest.mark.parametrize(
    ("path", "line_template", "dependency"),
    [
        ("requirements.txt", "httpx[http2]==%s", "httpx"),
        ("pyproject.toml", '    "httpx>=%s",', "httpx"),
        ("web/package.json", '  "@types/node": "^%s",', "@types/node"),
        ("Cargo.toml", 'serde = { version = "%s" }', "serde"),
        ("go.mod", "\tgolang.org/x/net v%s", "golang.org/x/net"),
        ("pyproject.toml", 'version = "%s"', None),
        ("a.py", "ratio = %s", None),
    ],
)
def test_only_a_dependency_version_change_is_a_web_search_reason(path, line_template, dependency):
    reason = find_search_reason_in_diff(
        path, f"diff\n@@ -1 +1 @@\n-{line_template % '1.2.0'}\n+{line_template % '2.0.1'}\n"
    )
    assert reason == (dependency and f"the version of {dependency} changes")


@pytest.mark.parametrize(
    ("text", "expected_reason"),
    [
        ("Upgrade Django from 4.2 to 5.1.", "the version of Django changes"),
        ("Parse headers as RFC 9110 says.", "it cites RFC 9110"),
        ("POST https://api.stripe.com/v1/refunds", "it uses the API at api.stripe.com"),
        ("Migrate users to 2 shards, with ISO 8601 dates, behind https://api.example.com.", None),
    ],
)
def test_external_reference_in_a_plan_is_a_web_search_reason(text, expected_reason):
    assert find_search_reason_in_text(text) == expected_reason

"""The parts of `publish` that are specific to GitHub, with the real `gh` against a mock. The agents are scripted."""

import pytest

from support.debates import create_edit, create_finding, create_reproduction
from support.published_project import LIBRARY, SECRET, create_library_finding
from support.reviewers import AFTER

pytestmark = pytest.mark.parametrize("forge", ["github"], indirect=True)


def test_finding_in_the_diff_is_inline_and_the_other_is_in_the_summary(project, forge):
    project.run_review(create_finding("C1"), create_library_finding("C2", 5))
    assert "Published to pull request #7" in project.run_publish("--yes")
    [thread], [summary], [review] = forge.threads, forge.comments, forge.reviews
    assert thread.location == {"path": "app.py", "line": 2, "side": "RIGHT"}
    assert "Why C1." in thread.body
    assert "Why C1." not in summary.body
    assert "Why C2." in summary.body
    assert review["event"] == "COMMENT"


def test_removed_line_of_a_renamed_file_is_on_the_left_side(project, forge):
    project.push_files({"library.py": None, "renamed.py": LIBRARY.replace("value_20 = 20\n", "")})
    findings = [create_library_finding(f"C{index}", number, "renamed.py") for index, number in ((1, 20), (2, 23))]
    project.run_review(*findings, create_library_finding("C3", 24, "renamed.py"))
    project.run_publish("--yes")
    assert [tuple(thread.location.values()) for thread in forge.threads] == [
        ("renamed.py", 20, "LEFT"),
        ("renamed.py", 22, "RIGHT"),
    ]


def test_line_of_a_deleted_file_is_on_the_left_side(project, forge):
    project.push_files({"library.py": None})
    project.run_review(create_library_finding("C1", 9))
    project.run_publish("--yes")
    assert forge.threads[0].location == {"path": "library.py", "line": 9, "side": "LEFT"}


@pytest.mark.parametrize(
    ("edit", "location", "suggestion"),
    [
        (create_edit(), {"line": 2}, "    return total / count if count else 0\n"),
        (create_edit(old="count):", new="count=1):"), {"start_line": 1, "line": 2}, AFTER.replace("t):", "t=1):")),
        (create_edit(old="LIMIT = 1", new="LIMIT = 2"), {"line": 2}, None),
    ],
    ids=["one line", "two lines", "range with a secret"],
)
def test_suggestion_replaces_exactly_the_commented_lines(project, forge, edit, location, suggestion):
    project.push_files({"app.py": f"{AFTER}KEY = '{SECRET}'\nLIMIT = 1\n"})
    project.harness.evaluator = None
    options = {"edits": {"C1": [edit]}, "reproductions": {"C1": create_reproduction("C1")}}
    project.run_review(create_finding("C1"), reviewer_options=options, run_tests=False)
    project.run_publish("--yes")
    [thread] = forge.threads
    assert {name: value for name, value in thread.location.items() if name.endswith("line")} == location
    assert (thread.body.partition("```suggestion\n")[2].removesuffix("```") or None) == suggestion


def test_200_long_findings_stay_within_the_limits(project, forge, fake_clock):
    paths = [f"part{number:03}.py" for number in range(1, 201)]
    project.push_files(dict.fromkeys(paths, "value_1 = 1\n"))
    findings = [create_library_finding(f"C{index}", 1, path, why="Long. " * 300) for index, path in enumerate(paths, 1)]
    project.run_review(*findings)
    project.run_publish("--yes")
    assert (len(forge.threads), len(forge.write_times)) == (200, 5)
    assert "up to date" in project.run_publish("--yes")
    project.push_files(dict.fromkeys(paths[:90]))
    project.run_independent_review()
    project.run_publish("--yes")
    assert sum(thread.is_resolved for thread in forge.threads) == 90


def test_review_of_an_amended_commit_is_accepted(project, forge):
    project.run_review(create_finding("C1"))
    project.repo.git("commit", "--amend", "--message", "Reworded")
    project.push_branch()
    project.run_publish("--yes")
    assert forge.reviews[0]["commit_id"] == forge.get_head_commit()

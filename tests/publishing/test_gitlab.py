"""The parts of `publish` that are specific to GitLab, with the real `glab` against a mock. The agents are scripted."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_review.errors import ReviewError
from codex_review.git.forge_cli import ForgeCli
from codex_review.publishing.gitlab import GitLabForge, disable_quick_actions
from codex_review.publishing.publication import post_publication, prepare_publication
from support.debates import create_edit, create_finding, create_reproduction
from support.forge_server import Comment
from support.published_project import FIXED, LIBRARY, create_library_finding
from support.reviewers import AFTER, Reviewers

pytestmark = pytest.mark.parametrize("forge", ["gitlab"], indirect=True)

QUICK_ACTION_TEXTS = [
    "/merge",
    "Text.\n/merge\n\n/approve",
    "```\n/merge\n```\n/close",
    "````\n```\n/merge",
    "~~~\n```\n~~~\n/merge",
    "Text.\r/merge\r\n/approve\u2028/close",
    "&#47;merge\n\n\\/approve",
    "- Item.\n/merge\n> Quote.\n/approve",
]


def test_positions_of_added_removed_and_unchanged_lines_of_a_renamed_file(project, forge):
    content = LIBRARY.replace("value_20 = 20\n", "").replace("value_30 = 30\n", "value_30 = 30\nvalue_99 = 99\n")
    project.push_files({"library.py": None, "renamed.py": content})
    findings = [
        create_library_finding(finding_id, number, "renamed.py") | {"line": line}
        for finding_id, number, line in (("C1", 20, 20), ("C2", 23, 22), ("C3", 99, 30))
    ]
    project.run_review(*findings)
    project.run_publish("--yes")
    paths = {"old_path": "library.py", "new_path": "renamed.py"}
    assert [thread.location for thread in forge.threads] == [
        {**paths, "old_line": 20},
        {**paths, "old_line": 23, "new_line": 22},
        {**paths, "new_line": 30},
    ]


def test_line_of_a_deleted_file_has_only_an_old_number(project, forge):
    project.push_files({"library.py": None})
    project.run_review(create_library_finding("C1", 9))
    project.run_publish("--yes")
    assert forge.threads[0].location == {"old_path": "library.py", "new_path": "library.py", "old_line": 9}


def test_position_is_valid_after_the_target_branch_advances(project, forge):
    forge.repo.commit({"other.py": "x = 1\n"})
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    assert len(forge.threads) == 1


@pytest.mark.parametrize(
    ("edit", "line", "suggestion"),
    [
        (create_edit(), 2, "-0+0\n    return total / count if count else 0\n"),
        (create_edit(old="count):", new="count=1):"), 2, "-1+0\ndef mean(total, count=1):\n    return total / count\n"),
        (create_edit(old="LIMIT = 1", new="LIMIT = 2"), 3, "-1+0\n    return total / count\nLIMIT = 2\n"),
        (create_edit(old="LIMIT = 1", new='"""\n/merge\n"""'), 2, None),
    ],
    ids=["same line", "line above", "line below", "quick action"],
)
def test_suggestion_offsets_are_relative_to_the_commented_line(project, forge, edit, line, suggestion):
    project.push_files({"app.py": f"{AFTER}LIMIT = 1\n"})
    project.harness.evaluator = None
    project.run_review(create_finding("C1"), reviewer_options={"edits": {"C1": [edit]}}, run_tests=False)
    project.run_publish("--yes")
    [thread] = forge.threads
    assert thread.location["new_line"] == line
    assert (thread.body.partition("```suggestion:")[2].removesuffix("```") or None) == suggestion


def test_mock_executes_only_the_quick_actions_outside_a_code_fence(project, forge):
    body = {"body": "/merge\n```\n/close\n```\n /lock\n/label ~bug"}
    ForgeCli("gitlab", project.repo.path).call_api("post", "POST", "projects/:fullpath/merge_requests/7/notes", body)
    assert forge.quick_actions == ["/merge", "/label ~bug"]


def test_titles_explanations_paths_and_test_output_run_no_quick_action(project, forge):
    path = "docs\n/merge\n/notes.py"
    project.push_files({path: "value_1 = 1\n"})
    evaluate_reproduction = project.harness.evaluator.evaluate_reproduction

    def evaluate_with_output(*arguments):
        evidence = evaluate_reproduction(*arguments)
        before = evidence.before and evidence.before.model_copy(update={"output": "```\n/merge\n````\n/close"})
        return evidence.model_copy(update={"before": before})

    project.harness.evaluator.evaluate_reproduction = evaluate_with_output
    findings = [create_library_finding("C1", 1, path)]
    for text in QUICK_ACTION_TEXTS:
        findings.append(create_finding(f"C{len(findings) + 1}", title=text, why=text))
        findings.append(create_library_finding(f"C{len(findings) + 1}", 5, title=text, why=text))
    project.run_review(*findings, reviewer_options={"reproductions": {"C2": create_reproduction("C2")}})
    project.run_publish("--yes")
    assert forge.quick_actions == []
    assert any("Command:" in thread.body and "/close" in thread.body for thread in forge.threads)
    assert "up to date" in project.run_publish("--yes")


def test_unescaped_bodies_run_no_quick_action(project, forge):
    gitlab = GitLabForge(project.repo.path)
    request = gitlab.find_request(7)
    for text in QUICK_ACTION_TEXTS:
        gitlab.create_summary(request, text)
        gitlab.update_summary(request, "0", text)
    assert forge.quick_actions == []


def test_no_line_starts_with_a_command_after_disable_quick_actions(forge):
    @given(st.lists(st.sampled_from(["/", "merge", "/merge", "\n", "\r", " ", "\t", "```", "a"])).map("".join))
    def check_body(body):
        assert not re.search(r"^/\w+(\s|$)", disable_quick_actions(body).replace("\r", "").strip(), re.MULTILINE)

    check_body()


def test_summary_on_a_later_page_is_updated_in_place(project, forge):
    forge.comments += [Comment(str(index), "Looks good.", author="contributor") for index in range(120)]
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    project.run_independent_review(create_finding("C1", title="Reworded"))
    project.run_publish("--yes")
    assert ["Reworded" in comment.body for comment in forge.comments[120:]] == [True]
    assert len(forge.threads) == 1


def test_70_comments_stay_within_the_rate_limit(project, forge, fake_clock):
    paths = [f"part{number:03}.py" for number in range(1, 71)]
    project.push_files(dict.fromkeys(paths, "value_1 = 1\n"))
    project.run_review(*(create_library_finding(f"C{index}", 1, path) for index, path in enumerate(paths, 1)))
    project.run_publish("--yes")
    assert len(forge.threads) == 70


def test_request_at_the_local_commit_has_priority_over_those_of_forks(project, forge):
    forge.other_requests = [
        {"iid": 9, "state": "opened", "sha": "0" * 40},
        {"iid": 8, "state": "closed", "sha": forge.get_head_commit()},
    ]
    assert GitLabForge(project.repo.path).find_request("feature").number == 7


def test_rejected_position_names_the_line(project, forge):
    session = project.run_review(create_finding("C1"))
    publication = prepare_publication(session.state, session.review_directory)
    forge.paths_without_patch = {"app.py"}
    with pytest.raises(ReviewError, match=r"Cannot comment on app\.py:2"):
        post_publication(publication)


def test_merge_request_and_its_recheck_default_to_tests_off(project):
    session = project.run_review(create_finding("C1"), scope={"mr": 7})
    assert not session.state.start.settings.run_tests
    project.repo.write({"app.py": FIXED})
    assert not project.run_review(previous_directory=session.review_directory).state.start.settings.run_tests


def test_installed_command_follows_a_merge_request_from_push_to_push(project, forge, environment, server):
    """The real agent CLIs talk to the scripted model server."""

    def run_command(*arguments):
        process = environment.run_command("codex-review", *arguments, cwd=project.repo.path)
        assert process.returncode in (0, 1), process.stderr
        return process.stdout

    server.script = Reviewers(codex=[create_finding("C1"), create_finding("C2")])
    assert json.loads(run_command("--mr", "7", "--format", "json"))["scope"]["forge"] == "gitlab"
    run_command("publish", "--yes")
    project.push_files({"app.py": FIXED})
    server.script = Reviewers(rejected_ids=("C1",))
    run_command("--mr", "7")
    run_command("publish", "--yes")
    assert [thread.is_resolved for thread in forge.threads] == [True, False]
    assert ["fixed" in comment.body for comment in forge.comments] == [True]
    assert run_command("list").count("MR !7") >= 2

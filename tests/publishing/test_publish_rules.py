"""The rules of `publish` that do not depend on the forge, with the real `gh` and a mock. The agents are scripted."""

import os
import pty
import subprocess

import pytest

from codex_review.storage import review_store
from support.debates import create_finding
from support.published_project import FIXED

pytestmark = pytest.mark.parametrize("forge", ["github"], indirect=True)


def test_yes_is_required_without_a_terminal(project, forge):
    project.run_review(create_finding("C1"))
    assert "--yes" in project.run_publish(exit_code=2)
    assert not forge.write_times


@pytest.mark.parametrize(("answer", "exit_code", "thread_count"), [("y\n", 0, 1), ("\n", 130, 0)])
def test_terminal_answer_decides_whether_to_post(project, forge, environment, answer, exit_code, thread_count):
    project.run_review(create_finding("C1", "minor"))
    primary, secondary = pty.openpty()
    os.write(primary, answer.encode())
    process = subprocess.run(
        ["codex-review", "publish"], stdin=secondary, stdout=secondary, env=environment.env, timeout=60
    )
    os.close(primary)
    os.close(secondary)
    assert (process.returncode, len(forge.threads)) == (exit_code, thread_count)


def test_summary_names_the_files_outside_the_scope(project, forge):
    project.push_files({"new.py": "x = 1\n"})
    project.run_review(scope={"commit": "HEAD"})
    project.run_publish("--yes")
    assert forge.comments[0].body.endswith("outside the review's scope:** `app.py`.")


def test_untracked_files_that_the_review_omits_are_accepted_and_not_named(project, forge):
    project.repo.write({"review.md": "", "private.pem": "key\n"})
    project.run_review(create_finding("C1"))
    project.run_publish("--yes")
    assert "review.md" not in forge.comments[0].body
    assert "private.pem" not in forge.comments[0].body


def test_state_directory_outside_the_home_directory_is_not_posted(project, forge, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    project.run_review(create_finding("C1", why=f"See `{tmp_path}/state/codex-review/reviews/1/page.txt`."))
    project.run_publish("--yes")
    assert "See `…/1/page.txt`." in forge.threads[0].body


@pytest.mark.parametrize("files", [{"app.py": FIXED}, {"untracked.py": "x = 1\n"}])
def test_uncommitted_work_is_refused(project, files):
    project.repo.write(files)
    project.run_review()
    project.assert_refusal("uncommitted work")


def test_review_without_a_verdict_is_refused(project):
    project.harness.before_reply = lambda side, request: "Not JSON."
    project.run_review()
    project.assert_refusal("has no verdict")


def test_plan_review_is_refused(project):
    project.run_review(plan="Guard the division.")
    project.assert_refusal("plan review")


def test_demo_is_refused(project, environment):
    environment.run_command("codex-review", "demo", "--headless", "--speed", "1000")
    [review_directory] = review_store.get_reviews_directory().iterdir()
    project.assert_refusal("is a demo", review_directory.name)


def test_review_with_an_exposed_file_is_refused(project):
    project.push_files({".env": "PASSWORD=hunter2\n"})
    project.run_review(scope={"expose": (".env",)})
    project.assert_refusal("--expose")

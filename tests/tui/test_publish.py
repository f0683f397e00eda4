"""Publishes from the app, with scripted agents and the real `gh` against a mock."""

import threading

import pytest

from codex_review.engine.session import Session
from codex_review.storage.journal import read_journal
from support.debates import Debate, create_finding
from support.github_server import GH_EXECUTABLE, ApiError, GitHubServer
from support.repos import make_repo
from support.reviewers import AFTER, BEFORE, Reviewers
from tui.driver import run_app


@pytest.fixture(name="github")
def start_github_server(environment):
    if not GH_EXECUTABLE:
        pytest.skip("gh is not installed")
    repo = make_repo(environment.home / "upstream", {"app.py": BEFORE})
    repo.git("switch", "--create", "feature")
    repo.commit({"app.py": AFTER})
    with GitHubServer(repo) as mock:
        yield mock


@pytest.fixture
def session(environment, server, github, monkeypatch):
    """A session that shows a finished review of the pull request."""
    server.script = Reviewers(codex=[create_finding("C1", title="Divides by [bold]zero")])
    clone = github.repo.clone(environment.home / "shop")
    github.connect_clone(clone, environment)
    environment.run_command("codex-review", "--pr", "7", "--no-contracts", cwd=clone.path)
    environment.apply_environment(monkeypatch)
    (journal_path,) = environment.home.glob(".local/state/codex-review/reviews/*/journal.jsonl")
    session = Session("show", lambda session: None, state_history=read_journal(journal_path))
    session.review_directory = journal_path.parent
    return session


async def test_dialog_previews_and_posts_only_on_the_uppercase_key(session, github):
    async with run_app(session) as driver:
        await driver.wait_for_text("P publish")
        await driver.press_keys("P")
        await driver.wait_for_text("pull/7", "post 1 inline comment", "app.py:2", "Divides by \\[bold\\]zero")
        await driver.press_keys("y", "enter", "escape")
        await driver.wait_for_main_screen()
        assert not github.write_times

        await driver.press_keys("f")
        await driver.wait_for_text("P publish", "hunk")
        await driver.press_keys("P")
        await driver.wait_for_text("post 1 inline comment")
        await driver.press_keys("Y", "Y")
        await driver.wait_for_text("Published to")
        assert (len(github.threads), len(github.comments)) == (1, 1)

        await driver.press_keys("escape", "P")
        await driver.wait_for_text("Nothing to post")


async def test_dialog_ignores_an_early_key_shows_the_cause_of_an_error_and_retries(session, github):
    release_event, handle_request = threading.Event(), github.handle_request
    github.handle_request = lambda *arguments: release_event.wait(30) and handle_request(*arguments)
    github.failures[1] = ApiError(403, "Resource not accessible by integration")
    async with run_app(session) as driver:
        await driver.wait_for_text("P publish")
        await driver.press_keys("P", "Y")
        await driver.wait_for_text("Reading the request")
        release_event.set()
        await driver.wait_for_text("post 1 inline comment")
        assert not github.write_times

        await driver.press_keys("Y")
        await driver.wait_for_text("Resource not accessible", "Retry")
        await driver.press_keys("r")
        await driver.wait_for_text("post the summary")
        await driver.press_keys("Y")
        await driver.wait_for_text("Published to")
        assert (len(github.threads), len(github.comments)) == (1, 1)


@pytest.mark.parametrize("kind", ["demo", "replay"])
async def test_demo_and_replay_cannot_be_published(kind, tmp_path):
    debate = Debate().submit_blind_reviews().record_pause_or_finish()
    async with run_app(debate, kind=kind, review_directory=tmp_path) as driver:
        await driver.press_keys("greater_than_sign", "P")
        await driver.wait_for_notification("not a demo or a replay")
        assert "P publish" not in driver.screen_text

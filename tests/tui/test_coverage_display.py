"""Coverage, shards and concurrent turns on the screen."""

import pytest

from codex_review.debate.events import TurnStarted
from codex_review.engine.session import Session
from support.debates import create_position
from support.review_harness import get_page_number, write_page_files
from support.reviewers import BEFORE, Reviewers
from tui import scenarios
from tui.driver import run_app

SKIPPED_FILE = "part06.py"


def create_static_session(*states):
    return Session("live", lambda session: None, state_history=list(states))


@pytest.fixture
def incomplete_history(harness):
    """The states of a review without findings, in which Codex does not read one page."""
    harness.reviewers = Reviewers()
    write_page_files(harness.repo, 8)
    harness.select_pages = lambda side, paths: [path for path in paths if (side, get_page_number(path)) != ("codex", 6)]
    return harness.run_review().state_history


@pytest.mark.parametrize(
    ("size", "expected_text"), [((80, 24), "! read L 8/8 C 7/8"), ((200, 50), "! Pages read:  Local 8/8  Codex 7/8")]
)
async def test_unread_page_is_not_displayed_as_a_pass(incomplete_history, size, expected_text):
    async with run_app(create_static_session(*incomplete_history), size=size) as driver:
        await driver.wait_for_text(expected_text, within="#header")
        await driver.wait_for_text("! INCOMPLETE", f"Codex has not read {SKIPPED_FILE}", within="#banner")
        assert "CONSENSUS" not in driver.screen_text
        assert "Neither agent found anything" not in driver.screen_text


@pytest.mark.parametrize(("size", "expected_text"), [((80, 24), "↺"), ((200, 50), "↺ 2 ■■■□")])
async def test_activity_shows_the_shard_in_a_follow_up(incomplete_history, size, expected_text):
    *_, state = (
        state for state in incomplete_history if isinstance(state.event, TurnStarted) and state.event.side == "codex"
    )
    async with run_app(create_static_session(state), size=size, get_time=lambda: state.event.timestamp) as driver:
        await driver.wait_for_text(expected_text, "follow-up", within="#activity")


async def test_change_of_only_lock_files_is_not_displayed_as_read(harness):
    harness.reviewers = Reviewers()
    harness.repo.write({"app.py": BEFORE, "uv.lock": "version = 1\n"})
    async with run_app(create_static_session(harness.run_review().state), size=(80, 24)) as driver:
        await driver.wait_for_text("nothing to read", "Nothing needed reading: uv.lock (lock file)")


async def test_contracts_pane_says_that_contracts_were_skipped(harness):
    async with run_app(create_static_session(harness.run_review(contracts=False).state), size=(200, 50)) as driver:
        await driver.wait_for_text("Skipped with --no-contracts.", within="#contracts")
        await driver.wait_for_text("✓ Both read 1 required file", within="#header")


async def test_cross_examination_shows_both_sides_and_then_the_settled_findings():
    debate = scenarios.create_blind_reviews()
    debate.begin_turn("local")
    debate.begin_turn("codex")
    async with run_app(debate) as driver:
        await driver.wait_for_text("Round 2/10", "● Both are answering", within="#header")
        await driver.wait_for_text("·…    ●", "●     ·…", within="#matrix")
        debate.submit_reply("codex", positions=[create_position("L1"), create_position("L2", severity="minor")])
        await driver.publish_state()
        await driver.wait_for_text("Codex ✓ answered", "Local is answering")
        assert "FINDINGS SETTLED" not in driver.screen_text
        debate.submit_reply("local", positions=[create_position(id) for id in ("C1", "C2", "C3")])
        await driver.publish_state()
        await driver.wait_for_text("● FINDINGS SETTLED", "5 agreed", "Contracts follow.", within="#banner")

"""A continued review that calls no model has an empty log."""

import pytest

from codex_review.engine.session import Session
from support.reviewers import Reviewers
from tui.driver import run_app


@pytest.mark.parametrize("state_count", [1, None])
async def test_review_without_a_turn_is_displayed(harness, state_count):
    harness.reviewers = Reviewers()
    harness.repo.git("checkout", "-b", "feature")
    harness.repo.commit()
    harness.run_review()
    harness.repo.git("checkout", "main")
    harness.repo.commit({"upstream.py": "x = 1\n"})
    harness.repo.git("rebase", "main", "feature")
    states = harness.run_review().state_history
    assert states[-1].log == ()
    async with run_app(Session("replay", lambda session: None, state_history=states[:state_count])) as driver:
        await driver.wait_for_text("feature vs main")


async def test_reuse_is_announced(harness):
    harness.run_review()
    async with run_app(Session("live", harness.create_start_worker())) as driver:
        await driver.wait_for_text("Reusing review")

"""Every pane displays a finding whose author is the user."""

import pytest

from codex_review.debate import events
from support.debates import Debate, create_position
from tui.driver import run_app


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_user_finding_stays_listed_from_the_blind_reviews_to_its_rejection(size):
    debate = Debate().record_events(events.FindingAdded(path="app.py", line=2, text="Zero count"))
    rejection = [create_position("U1", "invalid")]
    async with run_app(debate, size=size) as driver:
        await driver.press_keys("1", "2", "4", "3")
        await driver.wait_for_text("U1", within="#matrix")
        debate.submit_blind_reviews().submit_cross_examination(rejection, rejection).record_pause_or_finish()
        await driver.publish_state()
        await driver.wait_for_text("U1", "withdrawn", within="#matrix")

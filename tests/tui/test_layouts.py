"""The three layouts. To update the snapshots: pytest tests/tui/test_layouts.py --snapshot-update"""

import pytest

from codex_review.tui.app import ReviewApp
from tui import scenarios
from tui.driver import AppDriver, create_session, run_app

TERMINAL_SIZES = {"compact": (80, 24), "medium": (120, 35), "wide": (200, 50)}


@pytest.mark.parametrize("layout", TERMINAL_SIZES)
def test_layout_matches_snapshot(snap_compare, layout):
    debate = scenarios.create_tested_findings()
    debate.begin_turn("codex")
    app = ReviewApp(create_session(debate), get_time=lambda: 12)

    async def select_disputed_finding(pilot):
        await pilot.press("j")
        await AppDriver(app).wait_for_text("▌C2 MAJ", "Why C2.")

    try:
        assert snap_compare(app, terminal_size=TERMINAL_SIZES[layout], run_before=select_disputed_finding)
    finally:
        app.stop_worker()


@pytest.mark.parametrize(
    ("initial_size", "size", "is_compact"),
    [
        ((140, 40), (139, 40), False),
        ((139, 40), (80, 24), True),
        ((80, 24), (140, 40), False),
        ((100, 30), (99, 30), True),
        ((100, 29), (100, 30), False),
        ((140, 30), (140, 29), True),
    ],
)
async def test_resize_applies_layout_of_new_size(initial_size, size, is_compact):
    async with run_app(scenarios.create_dispute(), size=initial_size) as driver:
        await driver.pilot.resize_terminal(*size)
        await driver.wait_for_text(
            "3 Matrix (4)" if is_compact else "3 Matrix · 4", "Problem C1", "▲ disputed", "q quit"
        )
        assert sum(pane.display for pane in driver.main_screen.list_panes) == (1 if is_compact else 4)
        assert ("6 Discussion" not in driver.screen_text) == is_compact


async def test_app_remains_usable_after_running_in_12_by_5_terminal():
    async with run_app(scenarios.create_deadlock(), size=(12, 5)) as driver:
        await driver.wait_for_dialog("DeadlockDialog")
        await driver.press_keys("escape", "j", "question_mark", "escape", "r", "escape")
        await driver.pilot.resize_terminal(80, 24)
        await driver.wait_for_text("▌C2 MAJ")

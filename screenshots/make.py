"""Regenerates the screenshots in this directory by running the app on the scripted demo: python screenshots/make.py"""

import asyncio
import os
import re
from collections.abc import Callable
from pathlib import Path

from textual.pilot import Pilot

from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.demo.session import create_demo_session
from codex_review.engine.exit_action import ExitAction
from codex_review.tui.app import ReviewApp

OUTPUT_DIRECTORY = Path(__file__).parent
FAST_FORWARD_SPEED = 8
TIMEOUT_SECONDS = 120
POLL_INTERVAL_SECONDS = 0.01
RENDER_DELAY_SECONDS = 0.3


class ScreenshotRecorder:
    def __init__(self, app: ReviewApp, pilot: Pilot[ExitAction]) -> None:
        self.app = app
        self.pilot = pilot

    async def play_until(self, predicate: Callable[[ReviewState], bool]) -> None:
        """Fast-forward the demo until its state satisfies `predicate`."""
        clock = self.app.session.playback_clock
        clock.speed = FAST_FORWARD_SPEED
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while not ((state := self.app.session.state) and predicate(state)):
                await asyncio.sleep(POLL_INTERVAL_SECONDS)
        clock.speed = 1

    async def save_screenshot(self, name: str, terminal_size: tuple[int, int], *keys: str) -> None:
        """Resize the terminal, press `keys`, and write the screen to `name`.svg."""
        await self.pilot.resize_terminal(*terminal_size)
        await self.pilot.pause(RENDER_DELAY_SECONDS)
        await self.pilot.press(*keys)
        await self.pilot.pause(RENDER_DELAY_SECONDS)
        svg = self.app.export_screenshot(title="codex-review demo (scripted agents)", simplify=True)
        # Ligatures would merge sequences such as -> and != across cells.
        svg = svg.replace("font-variant-east-asian:", "font-variant-ligatures: none; font-variant-east-asian:")
        (OUTPUT_DIRECTORY / f"{name}.svg").write_text(re.sub(r"terminal-\d+", name, svg), encoding="utf-8")


async def record_code_review(recorder: ScreenshotRecorder) -> None:
    await recorder.pilot.press("3")  # any key cancels the demo's visit to the Files screen
    await recorder.play_until(lambda state: state.round == 4 and state.active_sides == ("local",))
    await recorder.save_screenshot("debate", (150, 44), "3", "g", "j")
    await recorder.save_screenshot("small", (80, 24))
    await recorder.play_until(lambda state: state.round == 4 and state.active_sides == ("codex",))
    await recorder.save_screenshot("evidence", (160, 60), "3", "g", "j", "enter")
    await recorder.save_screenshot("files", (130, 40), "escape", "g", "f")
    await recorder.pilot.press("escape")
    await recorder.play_until(lambda state: state.phase is ReviewPhase.PAUSED)
    await recorder.save_screenshot("deadlock", (130, 40))
    await recorder.pilot.press("C", "F")
    await recorder.play_until(lambda state: state.phase is ReviewPhase.FINISHED)
    await recorder.save_screenshot("report", (130, 44), "r")


async def record_plan_review(recorder: ScreenshotRecorder) -> None:
    await recorder.play_until(lambda state: state.phase is ReviewPhase.FINISHED)
    await recorder.save_screenshot("plan", (130, 40))


async def main() -> None:
    os.environ.pop("NO_COLOR", None)
    for record_review, is_plan in ((record_code_review, False), (record_plan_review, True)):
        app = ReviewApp(create_demo_session(plan=is_plan, use_sandbox=True))
        try:
            async with app.run_test() as pilot:
                await record_review(ScreenshotRecorder(app, pilot))
        finally:
            app.stop_worker()


if __name__ == "__main__":
    asyncio.run(main())

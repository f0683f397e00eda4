"""Drives the app through key presses and mouse clicks, and reads the rendered screen."""

from contextlib import asynccontextmanager

from rich.cells import cell_len

from codex_review.debate.events import Decision
from codex_review.engine.session import Session
from codex_review.errors import InvalidInputError
from codex_review.tui.app import ReviewApp
from support.waiting import wait_until_async


def create_session(debate, kind="live", **session_fields):
    """Return a session whose worker applies the user's decisions to `debate` through the real reducer.

    No agent runs: the test submits each reply itself.
    """

    def apply_decisions(session):
        while not session.stop_event.is_set():
            if isinstance(decision := session.command_queue.get(), Decision):
                try:
                    debate.record_events(decision)
                except InvalidInputError as error:
                    session.report_rejected_decision(decision, str(error))
                if debate.is_pause_or_finish_due:
                    debate.record_pause_or_finish()
                session.on_change()

    return Session(kind, apply_decisions, state_history=debate.state_history, **{"is_running": True, **session_fields})


@asynccontextmanager
async def run_app(source, size=(150, 45), get_time=lambda: 0, **session_fields):
    """Run the app on `source`, a Session or a Debate, and yield an AppDriver once the worker thread has started."""
    session = source if isinstance(source, Session) else create_session(source, **session_fields)
    app = ReviewApp(session, get_time=get_time)
    driver = AppDriver(app)
    try:
        async with app.run_test(size=size, notifications=True) as driver.pilot:
            await driver.wait_until(lambda: app.worker_thread.ident, "the worker thread to start")
            yield driver
    finally:
        app.stop_worker()


class AppDriver:
    def __init__(self, app):
        self.app = app
        self.session = app.session
        self.pilot = None
        self.bell_count = 0
        self.app.bell = self._count_bell

    @property
    def main_screen(self):
        return self.app.main_screen

    @property
    def dialog_name(self):
        """The class name of the topmost dialog, or None if the main screen is active."""
        return None if self.app.screen is self.main_screen else type(self.app.screen).__name__

    @property
    def screen_strips(self):
        # Textual's only public export of the composited screen is an SVG image.
        return self.app.screen._compositor.render_strips()

    @property
    def screen_lines(self):
        return [strip.text for strip in self.screen_strips]

    @property
    def screen_text(self):
        return "\n".join(self.screen_lines)

    @property
    def notifications(self):
        return [toast.render().plain for toast in self.app.screen.query("Toast")]

    def get_text(self, selector=None):
        """Return the text in the region of the widget that matches `selector`, or of the whole screen."""
        if selector is None:
            return self.screen_text
        if not (widgets := self.app.screen.query(selector)):
            return ""
        region = widgets.first().region
        strips = self.screen_strips[region.y : region.bottom]
        return "\n".join(strip.crop(region.x, region.right).text for strip in strips)

    async def wait_until(self, predicate, description):
        await wait_until_async(predicate, description, get_details=lambda: self.screen_text)

    async def wait_for_text(self, *texts, within=None):
        await self.wait_until(lambda: all(text in self.get_text(within) for text in texts), f"the texts {texts}")

    async def wait_for_no_text(self, text, within=None):
        await self.wait_until(lambda: text not in self.get_text(within), f"{text!r} to disappear")

    async def wait_for_notification(self, text):
        await self.wait_until(
            lambda: any(text in message for message in self.notifications), f"a notification with {text!r}"
        )

    async def wait_for_dialog(self, dialog_name):
        await self.wait_until(lambda: self.dialog_name == dialog_name and self.app.screen.is_mounted, dialog_name)
        await self.pilot.pause()

    async def wait_for_main_screen(self):
        await self.wait_until(lambda: self.dialog_name is None, "the main screen")
        await self.pilot.pause()

    async def wait_for_selection(self, item_id):
        await self.wait_until(lambda: self.main_screen.selected_id == item_id, f"{item_id} to be selected")

    async def wait_for_exit(self):
        await self.wait_until(lambda: self.app.return_code is not None, "the app to exit")

    async def publish_state(self):
        """Notify the app that the test has changed the debate, and wait until it displays the latest state."""
        self.session.on_change()
        await self.wait_until(lambda: self.main_screen.playback_cursor.state is self.session.state, "the latest state")
        await self.pilot.pause()

    async def press_keys(self, *keys):
        """Press `keys` one at a time, because Pilot.press waits for the screen only after its last key."""
        for key in keys:
            await self.pilot.press(key)

    async def submit_text(self, text, dialog_name="TextInputDialog"):
        await self.wait_for_dialog(dialog_name)
        self.app.screen.text_area.text = text
        await self.press_keys("ctrl+s")

    async def click_text(self, text, times=1):
        await self.wait_for_text(text)
        y, line = next((y, line) for y, line in enumerate(self.screen_lines) if text in line)
        await self.pilot.click(offset=(cell_len(line[: line.index(text)]), y), times=times)

    def _count_bell(self):
        self.bell_count += 1

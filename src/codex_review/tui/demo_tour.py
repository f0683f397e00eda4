"""Shows the Files screen once during the demo's blind review, unless the viewer has used the keyboard or the mouse."""

__lazy_modules__ = ["codex_review.debate.phase"]

from functools import partial
from typing import Any

from textual.content import Content
from textual.screen import Screen

from codex_review.debate.phase import ReviewPhase
from codex_review.tui.documents.blocks import Block, render_block, style_prose
from codex_review.tui.main_screen import MainScreen
from codex_review.tui.widgets.line_view import LineView

# At speed 1. The local agent's scripted blind review lasts longer than Codex's plus both durations.
_DELAY_SECONDS = 5
_VISIT_SECONDS = 8
_MAX_CAPTION_LINE_COUNT = 2
_CAPTION = "You review too: f opens the whole change, with the findings at their lines. Here, a adds your own finding."


class DemoTour:
    def __init__(self, main_screen: MainScreen) -> None:
        self._main_screen = main_screen
        self._is_scheduled = False
        self._is_cancelled = False
        self._caption: LineView | None = None

    def schedule_visit(self) -> None:
        """Start the timer for the visit when the first findings of a code demo are displayed."""
        state = self._main_screen.view_model.state
        if self._is_scheduled or self._main_screen.session.kind != "demo" or not state or state.is_plan:
            return
        if state.phase is ReviewPhase.BLIND and state.findings:
            self._is_scheduled = True
            self._main_screen.app.set_timer(self._scale_duration(_DELAY_SECONDS), self._open_files)

    def cancel_visit(self) -> None:
        """Leave the current screen to the viewer."""
        self._is_cancelled = True
        if self._caption:
            self._caption.remove()
            self._caption = None

    async def _open_files(self) -> None:
        main_screen, app = self._main_screen, self._main_screen.app
        if self._is_cancelled or app.screen is not main_screen:
            return
        main_screen.open_files()
        if (files_screen := app.screen) is main_screen:
            return
        self._caption = caption = LineView(id="tour-caption")
        await files_screen.mount(caption)
        block = Block(style_prose(_CAPTION, "italic"), Content.styled("» ", "bold $primary"))
        caption.set_renderer(lambda width: render_block(block, width, _MAX_CAPTION_LINE_COUNT))
        app.set_timer(self._scale_duration(_VISIT_SECONDS), partial(self._close_files, files_screen))

    def _close_files(self, files_screen: Screen[Any]) -> None:
        if not self._is_cancelled and self._main_screen.app.screen is files_screen:
            self.cancel_visit()
            self._main_screen.app.pop_screen()

    def _scale_duration(self, seconds: float) -> float:
        return seconds / self._main_screen.session.playback_clock.speed

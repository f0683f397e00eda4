"""The app: runs the session's worker on a thread and refreshes the main screen when the session changes."""

__lazy_modules__ = ["codex_review.tui.dialogs.base", "codex_review.tui.dialogs.confirm"]

import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.screen import Screen

from codex_review.engine.exit_action import ExitAction
from codex_review.engine.session import Session
from codex_review.tui.bindings import KEY_BINDINGS
from codex_review.tui.demo_tour import DemoTour
from codex_review.tui.dialogs.base import DecisionDialog
from codex_review.tui.dialogs.confirm import ConfirmDialog, request_confirmation
from codex_review.tui.main_screen import MainScreen
from codex_review.tui.terminal import attach_terminal
from codex_review.tui.theme import THEME_NAMES, create_theme, get_stylesheet_path

_BATCH_DELAY_SECONDS = 0.04
"""Session changes within this delay are applied in one refresh."""
_MIN_REFRESH_INTERVAL_SECONDS = 0.2
"""Limits the refresh rate, because a key press that follows a refresh is delayed by one frame."""
_QUIT_QUESTION = "A turn is in progress. Completed turns are saved and the review can be resumed. Quit?"


def run_app(session: Session, theme: str = "dark") -> ExitAction:
    """Run the app and join its worker thread. Re-raises an unhandled exception from either."""
    app = ReviewApp(session, theme)
    with attach_terminal(on_termination=app.request_exit):
        try:
            exit_action = app.run()
        finally:
            app.stop_worker()
    if app.unhandled_error:
        raise app.unhandled_error
    return exit_action or ExitAction()


class ReviewApp(App[ExitAction]):
    TITLE = "codex-review"
    CSS_PATH = get_stylesheet_path("app")
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", priority=True)]

    class SessionChanged(Message):
        """Another thread has modified the session."""

    def __init__(self, session: Session, theme: str = "dark", get_time: Callable[[], float] = time.time) -> None:
        super().__init__()
        self.session = session
        self.worker_thread = threading.Thread(target=self._run_session_worker, name="review")
        self.unhandled_error: BaseException | None = None
        self.animation_level = "none"
        for theme_name in THEME_NAMES:
            self.register_theme(create_theme(theme_name, self.no_color))
        self.theme = theme
        self._get_time = get_time
        self._is_refresh_pending = False
        self._last_refresh_time = 0.0
        self._is_exit_requested = False

    def get_default_screen(self) -> Screen[None]:
        self.main_screen = MainScreen(self.session, self._get_time)
        self._demo_tour = DemoTour(self.main_screen)
        return self.main_screen

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        if screen is not self.main_screen:
            return
        for binding in KEY_BINDINGS:
            if binding.action != "app.command_palette" and self.main_screen.is_action_available(binding.action):
                title = f"{binding.description}  ({binding.key_display})"
                yield SystemCommand(title, "", partial(self.main_screen.run_action, binding.action))

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Key | events.MouseDown | events.MouseScrollDown | events.MouseScrollUp):
            self._demo_tour.cancel_visit()
        await super().on_event(event)

    def on_ready(self) -> None:
        self.session.on_change = self._post_session_changed
        self.call_after_refresh(self._start_session_worker)

    def on_unmount(self) -> None:
        self.session.request_stop()

    def on_review_app_session_changed(self) -> None:
        remaining_seconds = self._last_refresh_time + _MIN_REFRESH_INTERVAL_SECONDS - time.monotonic()
        self.set_timer(max(_BATCH_DELAY_SECONDS, remaining_seconds), self._apply_session_changes)

    def on_decision_dialog_submitted(self, message: DecisionDialog.Submitted) -> None:
        self.session.submit_decision(message.decision)

    def on_notify(self) -> None:
        """Show one notification at a time. This handler runs before Textual adds the new notification."""
        self.clear_notifications()

    def request_exit(self) -> None:
        """Stop the review and exit without confirmation. Thread-safe."""
        self._is_exit_requested = True
        self.session.request_stop()
        self.session.on_change()

    def stop_worker(self) -> None:
        """Stop the session's worker and join its thread."""
        self.session.on_change = lambda: None
        self.session.request_stop()
        if self.worker_thread.is_alive():
            self.worker_thread.join()

    async def action_quit(self) -> None:
        """Exit, after confirmation if a live turn is in progress. A second ctrl+c counts as confirmation."""
        state = self.session.state
        is_confirming = isinstance(self.screen, ConfirmDialog) and self.screen.question == _QUIT_QUESTION
        if self.session.kind == "live" and state and state.active_sides and not is_confirming:
            request_confirmation(self, _QUIT_QUESTION, "Quit", "Cancel", on_accept=self.exit)
        else:
            self.exit()

    def action_switch_theme(self) -> None:
        self.theme = "light" if self.theme == "dark" else "dark"

    def _start_session_worker(self) -> None:
        if self._is_exit_requested:
            self.exit()
        else:
            self.worker_thread.start()

    def _run_session_worker(self) -> None:
        try:
            self.session.run_worker()
        except BaseException as error:
            self.unhandled_error = self.unhandled_error or error
            self.request_exit()

    def _post_session_changed(self) -> None:
        if not self._is_refresh_pending:
            self._is_refresh_pending = True
            self.post_message(self.SessionChanged())

    def _apply_session_changes(self) -> None:
        self._is_refresh_pending = False
        self._last_refresh_time = time.monotonic()
        if self._is_exit_requested or self.session.error:
            self.exit()
        else:
            self.main_screen.refresh_view()
            self._demo_tour.schedule_visit()

    # Textual has no public hook for unhandled exceptions. pyproject.toml pins its minor version for these overrides.

    def _handle_exception(self, error: Exception) -> None:
        self.unhandled_error = self.unhandled_error or error
        super()._handle_exception(error)

    def _fatal_error(self) -> None:
        """Exit without Textual's traceback, which prints every local variable. `run_app` re-raises the exception."""
        self.panic()

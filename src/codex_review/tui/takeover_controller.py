"""Turns a `show` session into a live one, and then runs the action that required it."""

__lazy_modules__ = ["codex_review.tui.dialogs.confirm"]

from collections.abc import Callable
from functools import partial

from codex_review.tui.base_screen import BaseScreen
from codex_review.tui.dialogs.confirm import ConfirmDialog

type Callback = Callable[[], object]


class TakeoverController:
    def __init__(self, screen: BaseScreen) -> None:
        self._screen = screen
        self._session = screen.session
        self._pending_callbacks: list[tuple[Callback, Callback]] = []
        """The `on_success` and `on_failure` of each request that the worker has not answered yet."""

    def get_takeover_error(self) -> str:
        """Return the reason why the review cannot be taken over, or an empty string if it may be possible."""
        view_model = self._screen.view_model
        if view_model.session_kind != "show":
            return view_model.read_only_reason or "This process already runs the review."
        if view_model.state is None:
            return "The review is not loaded yet."
        if not view_model.has_project:
            return "This view is read-only: the review is a demo, and its sample project was deleted."
        if view_model.is_running:
            return "This view is read-only: another process has the review open. Use that process, or exit it."
        return ""

    def take_over(self) -> None:
        """Take over the review, after a confirmation if that starts agent turns."""
        if error := self.get_takeover_error():
            self._screen.app.notify(error, severity="warning", markup=False)
        elif self._has_pending_work():
            self.offer_takeover(self._announce_takeover)
        else:
            self._request_takeover(self._announce_takeover, lambda: None, is_accepted=True)

    def offer_takeover(self, on_success: Callback, on_failure: Callback = lambda: None) -> None:
        """Ask for confirmation and take over. `on_failure` is called if the user or the worker refuses."""
        if self._has_pending_work():
            question = "This review is unfinished. Take it over? The agents continue, which calls their models."
        else:
            question = "This view is read-only. Take over the review and continue?"
        dialog = ConfirmDialog(question, "Take over", "Cancel")
        self._screen.app.push_screen(dialog, partial(self._request_takeover, on_success, on_failure))

    def check_takeover_result(self) -> None:
        """Call the pending callbacks if the takeover has succeeded or was refused."""
        if error := self._session.takeover_error:
            self._session.takeover_error = ""
            self._screen.app.notify(f"The view stays read-only. {error}", severity="warning", markup=False, timeout=15)
        elif self._screen.view_model.session_kind == "show":
            return
        callbacks, self._pending_callbacks = self._pending_callbacks, []
        for on_success, on_failure in callbacks:
            (on_failure if error else on_success)()

    def _request_takeover(self, on_success: Callback, on_failure: Callback, is_accepted: bool | None) -> None:
        if not is_accepted:
            on_failure()
            return
        if not self._pending_callbacks and self._session.kind == "show":
            self._session.request_takeover()
        self._pending_callbacks.append((on_success, on_failure))
        self.check_takeover_result()

    def _has_pending_work(self) -> bool:
        state = self._screen.view_model.state
        return state is not None and (not state.is_finished or state.has_unread_pages)

    def _announce_takeover(self) -> None:
        self._screen.app.notify("This process now runs the review.")

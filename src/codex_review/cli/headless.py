"""Runs a session without the app and writes its progress to stderr."""

import queue
import signal
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace

from codex_review.cli.console import write_stderr
from codex_review.cli.progress import describe_latest_event, format_agent_name, format_heartbeat
from codex_review.engine.session import Session
from codex_review.report.countdown import format_countdown

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
POLL_INTERVAL_SECONDS = 1
HEARTBEAT_INTERVAL_SECONDS = 30
"""After this long without output, the status of each active agent is written."""
COUNTDOWN_INTERVAL_SECONDS = 300


def run_headless(session: Session, is_quiet: bool = False) -> None:
    """Block until the worker of `session` exits. An exception in the worker is re-raised."""
    notifications: queue.SimpleQueue[None] = queue.SimpleQueue()
    session.on_change = lambda: notifications.put(None)
    with ThreadPoolExecutor(1, thread_name_prefix="review") as executor, handle_stop_signals(session.request_stop):
        try:
            worker = executor.submit(session.run_worker)
            worker.add_done_callback(lambda _: notifications.put(None))
            progress_writer = _ProgressWriter(session, is_quiet)
            while not worker.done():
                with suppress(queue.Empty):
                    notifications.get(timeout=POLL_INTERVAL_SECONDS)
                progress_writer.write_updates()
            progress_writer.write_updates()
            worker.result()
        except BaseException:
            session.request_stop()
            raise


@contextmanager
def handle_stop_signals(on_signal: Callable[[], None]) -> Iterator[None]:
    """Call `on_signal` on STOP_SIGNALS. A signal that is ignored, as SIGHUP is under nohup, stays ignored."""
    previous_handlers = {
        signal_number: signal.signal(signal_number, lambda *_: on_signal())
        for signal_number in STOP_SIGNALS
        if signal.getsignal(signal_number) != signal.SIG_IGN
    }
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)


class _ProgressWriter:
    def __init__(self, session: Session, is_quiet: bool) -> None:
        self._session = session
        self._is_quiet = is_quiet
        self._next_state_index = 0
        self._last_write_time = time.time()
        self._last_activity_text: dict[str, str] = {}
        self._next_countdown_time = 0.0

    def write_updates(self) -> None:
        """Write the activity and events since the previous call, or else a heartbeat if one is due."""
        session = self._session
        lines = [*self._drain_activity(), *self._describe_new_events(), *self._describe_countdown()]
        now = time.time()
        if not lines and session.state and now - self._last_write_time > HEARTBEAT_INTERVAL_SECONDS:
            lines = format_heartbeat(session.state, session.last_activity_time, self._last_activity_text, now)
        if lines and not self._is_quiet:
            self._last_write_time = now
            write_stderr("\n".join(lines))

    def _describe_countdown(self) -> Iterator[str]:
        retry_timestamp, now = self._session.retry_timestamp, self._session.get_time()
        if retry_timestamp is not None and self._next_countdown_time <= now < retry_timestamp:
            self._next_countdown_time = now + COUNTDOWN_INTERVAL_SECONDS
            yield f"{format_countdown(retry_timestamp, now)} Ctrl-C cancels."

    def _drain_activity(self) -> Iterator[str]:
        for _ in range(len(self._session.activity)):
            activity = self._session.activity.popleft()
            self._last_activity_text[activity.side] = activity.text
            if activity.kind in ("retry", "notice"):
                yield f"{format_agent_name(activity.side, activity.shard)}: {activity.text}"

    def _describe_new_events(self) -> Iterator[str]:
        state_history, resumed_state_count = self._session.state_history, self._session.resumed_state_count
        new_indexes = range(self._next_state_index, len(state_history))
        self._next_state_index = new_indexes.stop
        for index in new_indexes:
            state = state_history[index]
            # Of the events before a resume, only the first is repeated: it describes the scope and the reviewers.
            if index == 0 and resumed_state_count:
                # `start.settings` of the last stored state includes the reviewer changes.
                yield from describe_latest_event(replace(state, start=state_history[resumed_state_count - 1].start))
            elif index >= resumed_state_count:
                yield from describe_latest_event(state, state_history[index - 1] if index else None)

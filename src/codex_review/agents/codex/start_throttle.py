"""Delays the start of concurrent Codex processes, which could otherwise redeem the same single-use refresh token."""

import threading
import time

from codex_review.agents.protocol import TurnCancelled


class StartThrottle:
    """Thread-safe. Consecutive calls of `wait_for_start` return at least `interval_seconds` apart."""

    def __init__(self, interval_seconds: float) -> None:
        self._interval_seconds = interval_seconds
        self._lock = threading.Lock()
        self._next_start_time = 0.0

    def wait_for_start(self, cancel_event: threading.Event) -> None:
        """Raises TurnCancelled if `cancel_event` is set."""
        with self._lock:
            if cancel_event.wait(max(self._next_start_time - time.monotonic(), 0)):
                raise TurnCancelled
            self._next_start_time = time.monotonic() + self._interval_seconds

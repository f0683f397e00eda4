"""The clock of a replay or demo. The UI thread sets its fields, and the demo's scripted agents wait on it."""

import threading
from dataclasses import dataclass

_POLL_INTERVAL_SECONDS = 0.05


@dataclass
class PlaybackClock:
    speed: float = 1
    is_paused: bool = False
    skip_count: int = 0
    """Incrementing it ends the scripted turns in progress, even while `is_paused` is true."""

    def wait_for_duration(self, seconds: float, cancel_event: threading.Event, initial_skip_count: int) -> None:
        """Block for `seconds` of playback time.

        Returns early if `cancel_event` is set or `skip_count` differs from `initial_skip_count`.
        """
        while self.skip_count == initial_skip_count and (self.is_paused or seconds / self.speed > 0):
            if cancel_event.wait(_POLL_INTERVAL_SECONDS):
                return
            if not self.is_paused:
                seconds -= _POLL_INTERVAL_SECONDS * self.speed

"""The position in a session's state history that is displayed. It is behind the latest only in a demo or a replay."""

__lazy_modules__ = ["codex_review.debate.state"]

from codex_review.debate.state import ReviewState
from codex_review.engine.session import Session

_SPEEDS = (0.25, 0.5, 1, 2, 4, 8, 16)
_INVISIBLE_EVENT_TYPES = ("conversation_opened", "conversation_lost")
_MIN_TURN_SECONDS = 2.0
_MAX_TURN_SECONDS = 4.0
_DEFAULT_FRAME_SECONDS = 1.0


class PlaybackCursor:
    def __init__(self, session: Session) -> None:
        self.clock = session.playback_clock
        self.state_history = session.state_history
        self.visible_indexes: list[int] = []
        """The indexes in `state_history` of the states whose event changes the screen."""
        self.position = 0
        """An index into `visible_indexes`."""
        self._is_replay = session.kind == "replay"
        self._synced_state_count = 0

    @property
    def is_at_latest(self) -> bool:
        return self.position >= len(self.visible_indexes) - 1

    @property
    def state(self) -> ReviewState | None:
        return self._get_state_at(self.position) if self.visible_indexes else None

    @property
    def frame_delay(self) -> float | None:
        """Seconds until playback advances, or None if it is paused or at the latest state."""
        if self.is_at_latest or self.clock.is_paused:
            return None
        state = self._get_state_at(self.position)
        next_event = self._get_state_at(self.position + 1).event
        if not state.active_sides or next_event.type == "turn_started":
            return _DEFAULT_FRAME_SECONDS / self.clock.speed
        turn_seconds = next_event.timestamp - state.event.timestamp
        return min(max(turn_seconds, _MIN_TURN_SECONDS), _MAX_TURN_SECONDS) / self.clock.speed

    def sync_history(self) -> None:
        """Index the states appended since the last call. Except in a replay, a cursor at the end stays at the end."""
        should_follow = self.is_at_latest and not self._is_replay
        state_count = len(self.state_history)  # read once, because the worker thread appends concurrently
        for index in range(self._synced_state_count, state_count):
            event_type = self.state_history[index].event.type
            if event_type in _INVISIBLE_EVENT_TYPES:
                continue
            if self.visible_indexes and event_type == self._get_state_at(-1).event.type == "turn_started":
                self.visible_indexes.pop()  # concurrent turns start in one frame
            self.visible_indexes.append(index)
        self._synced_state_count = state_count
        if should_follow:
            self.seek_to(len(self.visible_indexes))

    def seek_to(self, position: int) -> None:
        """Move to `position`, clamped to the range of `visible_indexes`."""
        self.position = max(0, min(position, len(self.visible_indexes) - 1))

    def step_by(self, direction: int) -> None:
        """Pause and move by `direction`. A forward step at a demo's latest state skips the scripted turn's delay."""
        if direction > 0 and self.is_at_latest:
            if not self._is_replay:
                self.clock.skip_count += 1
            return
        self.clock.is_paused = True
        self.seek_to(self.position + direction)

    def change_speed(self, direction: int) -> None:
        """Select the next higher speed if `direction` is positive, else the next lower one."""
        current_speed = self.clock.speed
        if direction > 0:
            self.clock.speed = min((speed for speed in _SPEEDS if speed > current_speed), default=current_speed)
        else:
            self.clock.speed = max((speed for speed in _SPEEDS if speed < current_speed), default=current_speed)

    def _get_state_at(self, position: int) -> ReviewState:
        return self.state_history[self.visible_indexes[position]]

"""Schedules one retry of a failed review for the provider's reset time."""

from codex_review.debate.events import Resumed
from codex_review.engine.session import Session

_POLL_INTERVAL_SECONDS = 1


class RetryTimer:
    """Polls the wall clock, because a monotonic timeout does not advance while the system is suspended."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._event: Resumed | None = None

    @property
    def is_scheduled(self) -> bool:
        return self._event is not None

    def schedule_retry(self, timestamp: float, event: Resumed) -> None:
        self._event = event
        self._session.publish_retry_timestamp(timestamp)

    def cancel_retry(self) -> None:
        if self._event:
            self._event = None
            self._session.publish_retry_timestamp(None)

    def get_due_event(self) -> Resumed | None:
        timestamp = self._session.retry_timestamp
        return self._event if timestamp is not None and self._session.get_time() >= timestamp else None

    def get_timeout(self) -> float | None:
        """Return the seconds until `get_due_event` must be called again, or None if no retry is scheduled."""
        return _POLL_INTERVAL_SECONDS if self._event else None

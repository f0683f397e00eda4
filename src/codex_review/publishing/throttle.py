"""Keeps write requests within a forge's rate limit."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

_WINDOW_SECONDS = 60


class WriteThrottle:
    def __init__(self, max_writes_per_minute: int) -> None:
        self._end_times: deque[float] = deque(maxlen=max_writes_per_minute)

    @contextmanager
    def reserve_write(self) -> Iterator[None]:
        """Sleep until the limit allows the one request that the block sends."""
        if len(self._end_times) == self._end_times.maxlen:
            time.sleep(max(0, self._end_times[0] + _WINDOW_SECONDS - time.monotonic()))
        yield
        self._end_times.append(time.monotonic())

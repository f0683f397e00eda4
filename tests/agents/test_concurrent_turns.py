"""The resources that concurrent turns of one agent share."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from codex_review.agents.codex.start_throttle import StartThrottle
from codex_review.agents.protocol import TurnCancelled
from codex_review.filesystem import write_file_atomically


class RecordingEvent:
    def __init__(self):
        self.timeouts = []

    def wait(self, timeout):
        self.timeouts.append(timeout)
        return False


def test_start_throttle_delays_every_start_but_the_first(monkeypatch):
    monkeypatch.setattr("codex_review.agents.codex.start_throttle.time.monotonic", lambda: 100)
    throttle, cancel_event = StartThrottle(interval_seconds=5), RecordingEvent()
    for _ in range(3):
        throttle.wait_for_start(cancel_event)
    assert cancel_event.timeouts == [0, 5, 5]


def test_cancellation_ends_the_wait_for_a_start():
    throttle, cancel_event = StartThrottle(interval_seconds=3600), threading.Event()
    throttle.wait_for_start(cancel_event)
    cancel_event.set()
    with pytest.raises(TurnCancelled):
        throttle.wait_for_start(cancel_event)


def test_input_file_is_never_partial_during_concurrent_writes(tmp_path):
    path, content = tmp_path / "schema.json", b"x" * 100_000

    def write_and_read(_):
        write_file_atomically(path, content)
        return len(path.read_bytes())

    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(write_and_read, range(200))) == {len(content)}

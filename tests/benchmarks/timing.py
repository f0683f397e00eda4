"""Timing functions, and a pseudo-terminal for running an app."""

import fcntl
import os
import pty
import re
import select
import statistics
import struct
import subprocess
import termios
import time

_ESCAPE = re.compile(rb"\x1b\[[0-9;?<>=$ ]*[A-Za-z]")


def time_action(action):
    start_time = time.perf_counter()
    action()
    return time.perf_counter() - start_time


def measure_medians(*actions, runs=7):
    """Return the median of the durations that each action returns. Runs are interleaved, so load affects all alike."""
    return [
        statistics.median(times) for times in zip(*([action() for action in actions] for _ in range(runs)), strict=True)
    ]


def format_duration(time):
    return f"{time:.1f} s" if time >= 2 else f"{time * 1000:,.0f} ms" if time >= 0.02 else f"{time * 1000:.1f} ms"


def format_comparison(name, duration, baseline_name, baseline):
    return (
        name,
        format_duration(duration),
        f"{baseline_name}: {format_duration(baseline)}",
        f"{duration / baseline:.2f}",
    )


class Terminal:
    """A program on a 200x50 pseudo-terminal, whose bytes are watched as they arrive."""

    def __init__(self, environment, *argv, cwd=None):
        self._fd, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", 50, 200, 0, 0))
        env = environment.env | {"TERM": "xterm-256color", "PYTHONPATH": os.path.dirname(os.path.dirname(__file__))}  # noqa: PTH120
        self._since = time.perf_counter()
        self.process = subprocess.Popen(
            list(map(str, argv)), cwd=cwd or environment.home, env=env, stdin=inner, stdout=inner, stderr=inner
        )
        os.close(inner)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        os.close(self._fd)
        self.process.wait()

    def send_keys(self, keys):
        self._since = time.perf_counter()
        os.write(self._fd, keys.encode())
        return self

    def wait_until(self, text):
        """Seconds from the start, or from the last key, until `text` is painted."""
        output = b""
        while text.encode() not in _ESCAPE.sub(b"", output):
            assert select.select([self._fd], [], [], 120)[0], f"{text!r} was never painted"
            output = output[-500:] + os.read(self._fd, 1 << 16)
        return time.perf_counter() - self._since

    def drain_output(self, duration):
        end = time.perf_counter() + duration
        while (remaining_seconds := end - time.perf_counter()) > 0:
            if select.select([self._fd], [], [], remaining_seconds)[0]:
                os.read(self._fd, 1 << 16)


def time_first_paint(environment, text, *argv, cwd=None):
    with Terminal(environment, *argv, cwd=cwd) as terminal:
        return terminal.wait_until(text)

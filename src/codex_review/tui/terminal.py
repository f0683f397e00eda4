"""Connects the app to the terminal, and detects termination signals and terminal hangups."""

import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_TERMINATION_SIGNALS = (signal.SIGHUP, signal.SIGTERM, signal.SIGINT)
_STDIN_FD, _STDOUT_FD, _STDERR_FD = 0, 1, 2


@contextmanager
def attach_terminal(on_termination: Callable[[], None]) -> Iterator[None]:
    """Within the context, call `on_termination` from a watcher thread on a termination signal or a terminal hangup."""
    _connect_stdin_to_terminal()
    signal_read_fd, signal_write_fd = os.pipe()
    previous_handlers = {
        signal_number: signal.signal(signal_number, lambda *_: os.write(signal_write_fd, b"!"))
        for signal_number in _TERMINATION_SIGNALS
    }
    watcher_thread = threading.Thread(
        target=_watch_for_termination, args=(signal_read_fd, on_termination), name="terminal", daemon=True
    )
    watcher_thread.start()
    try:
        yield
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
        os.close(signal_write_fd)
        watcher_thread.join()
        os.close(signal_read_fd)


def _connect_stdin_to_terminal() -> None:
    """Textual reads keys from stdin, which is a pipe if the plan was read from it."""
    if not os.isatty(_STDIN_FD):
        with suppress(OSError):
            _redirect_descriptor(_STDIN_FD, os.ttyname(_STDERR_FD))


def _watch_for_termination(signal_read_fd: int, on_termination: Callable[[], None]) -> None:
    """Poll the signal pipe and the terminal until `signal_read_fd` reaches end of file."""
    poller = select.poll()
    poller.register(signal_read_fd, select.POLLIN)
    for output_fd in filter(os.isatty, (_STDOUT_FD, _STDERR_FD)):
        poller.register(output_fd, select.POLLHUP)
    while True:
        for ready_fd, event_mask in poller.poll():
            if ready_fd == signal_read_fd:
                if not os.read(signal_read_fd, 64):
                    return
                on_termination()
                continue
            poller.unregister(ready_fd)
            # macOS cannot poll a terminal and returns immediately without POLLHUP. It relies on SIGHUP instead.
            if event_mask & select.POLLHUP:
                # A write to a closed terminal fails, which would end Textual's writer thread and block the app.
                _redirect_descriptor(ready_fd, os.devnull)
                on_termination()


def _redirect_descriptor(target_fd: int, path: str) -> None:
    source_fd = os.open(path, os.O_RDWR | os.O_NOCTTY)
    os.dup2(source_fd, target_fd)
    os.close(source_fd)

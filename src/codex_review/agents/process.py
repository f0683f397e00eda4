"""Runs a child process: writes its stdin, passes each stdout line to a handler, and kills all its descendants."""

__lazy_modules__ = ["psutil"]

import logging
import os
import re
import selectors
import signal
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

import psutil

from codex_review.agents.orphan_processes import REVIEW_TAG_VARIABLE, RUN_TAG_VARIABLE, kill_tagged_processes
from codex_review.agents.protocol import TurnCancelled
from codex_review.redaction import sanitize_diagnostic

MAX_LINE_BYTES = 64 * 1024 * 1024
MAX_STDERR_BYTES = 12 * 1024
_STDERR_BUFFER_BYTES = 2 * MAX_STDERR_BYTES
_CHUNK_BYTES = 64 * 1024
_CANCEL_POLL_SECONDS = 0.25  # a selector cannot wait on a threading.Event
_GRACE_PERIOD_SECONDS = 1.0
_PROBE_TIMEOUT_SECONDS = 30
# Codex 0.182 prints this for options whose replacements do not exist in 0.160.
_DEPRECATION_WARNING = re.compile(r"^Warning: -c/--config .*is deprecated.*\n?", re.MULTILINE)
_COLOR_CODE = re.compile(r"\x1b\[[\d;]*m")

LineAction = Literal["continue", "reset_idle_timer", "close_stdin", "abort"]
LineHandler = Callable[[bytes], LineAction]
ExitReason = Literal["exited", "aborted", "idle_timeout", "line_too_long", "spawn_failed"]

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    process_tag: str
    stdin: bytes = b""
    keep_stdin_open: bool = False
    """If true, stdin stays open until the line handler returns "close_stdin"."""
    is_output_raw: bool = False
    """If true, the line handler receives each chunk of stdout as it arrives, with its line breaks."""
    is_stderr_parsed: bool = False
    """If true, the line handler also receives each complete line of stderr."""


@dataclass(frozen=True)
class ProcessResult:
    exit_reason: ExitReason
    exit_code: int | None
    """None unless `exit_reason` is "exited"."""
    stderr: str
    """Sanitized, and limited to the last MAX_STDERR_BYTES."""


def run_command(
    command: Command,
    on_line: LineHandler,
    cancel_event: threading.Event,
    idle_timeout: float,
    should_abort: Callable[[int], bool] = lambda _pid: False,
) -> ProcessResult:
    """Run `command` to completion. If `cancel_event` is set, kill its processes and raise TurnCancelled.

    `should_abort` is called with the child's PID at least every _CANCEL_POLL_SECONDS.
    """
    if cancel_event.is_set():
        raise TurnCancelled
    try:
        child = _ChildProcess(command, on_line)
    except OSError as error:
        return ProcessResult("spawn_failed", None, sanitize_diagnostic(str(error)))
    pid, start_time = child.process.pid, time.monotonic()
    _logger.debug("process %d started: %s", pid, Path(command.argv[0]).name)
    try:
        exit_reason = child.run_io_loop(cancel_event, idle_timeout, should_abort)
    finally:
        child.shut_down()
        duration = time.monotonic() - start_time
        _logger.debug("process %d exited: code=%s duration=%.3fs", pid, child.process.returncode, duration)
    exit_code = child.process.returncode if exit_reason == "exited" else None
    return ProcessResult(exit_reason, exit_code, _format_stderr(child.stderr_buffer))


def run_probe(command: Command, on_line: LineHandler) -> ProcessResult:
    """Run a short command that makes no model call."""
    return run_command(command, on_line, threading.Event(), _PROBE_TIMEOUT_SECONDS)


def capture_output(command: Command) -> tuple[ProcessResult, str]:
    """Run `command` as a probe. Return its result and its stdout."""
    lines: list[bytes] = []

    def append_line(line: bytes) -> LineAction:
        lines.append(line)
        return "continue"

    return run_probe(command, append_line), os.fsdecode(b"\n".join(lines))


def _format_stderr(buffer: bytearray) -> str:
    """Redact secrets before truncating, because a partial secret no longer matches its pattern."""
    text = sanitize_diagnostic(_COLOR_CODE.sub("", buffer.decode(errors="replace")))
    # A full buffer starts with a partial line, and redaction can shorten the text enough to expose that line.
    if len(buffer) == _STDERR_BUFFER_BYTES:
        text = re.sub(r"\A.{0,2048}", "", text)
    return _DEPRECATION_WARNING.sub("", text).encode()[-MAX_STDERR_BYTES:].decode(errors="ignore").strip()


class _ChildProcess:
    def __init__(self, command: Command, on_line: LineHandler) -> None:
        self._run_tag = uuid.uuid4().hex
        self.process = subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env={**command.env, REVIEW_TAG_VARIABLE: command.process_tag, RUN_TAG_VARIABLE: self._run_tag},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        assert self.process.stdin is not None
        self._stdin_duplicate_fd = os.dup(self.process.stdin.fileno()) if command.keep_stdin_open else None
        self.stderr_buffer = bytearray()
        self._on_line = on_line
        self._is_output_raw = command.is_output_raw
        self._partial_stderr_line = b"" if command.is_stderr_parsed else None
        self._pending_stdin = memoryview(command.stdin)
        self._line_buffer = bytearray()
        self._last_activity_time = time.monotonic()
        self._exit_reason: ExitReason | None = None
        self._exit_time: float | None = None
        self._selector = selectors.DefaultSelector()
        # A grandchild can keep stdout open after the child exits, so a separate pipe reports the exit.
        exit_read_fd, exit_write_fd = os.pipe()
        self._wait_thread = threading.Thread(target=self._wait_for_exit, args=(exit_write_fd,), daemon=True)
        self._wait_thread.start()
        self._open_pipes: dict[int, IO[bytes]] = {}
        for pipe, event, handler in (
            (self.process.stdin, selectors.EVENT_WRITE, self._write_stdin),
            (self.process.stdout, selectors.EVENT_READ, self._read_stdout),
            (self.process.stderr, selectors.EVENT_READ, self._read_stderr),
            (os.fdopen(exit_read_fd, "rb"), selectors.EVENT_READ, self._handle_exit),
        ):
            assert pipe is not None
            os.set_blocking(pipe.fileno(), False)
            self._selector.register(pipe, event, handler)
            self._open_pipes[pipe.fileno()] = pipe

    def run_io_loop(
        self, cancel_event: threading.Event, idle_timeout: float, should_abort: Callable[[int], bool]
    ) -> ExitReason:
        while self._exit_reason is None:
            if cancel_event.is_set():
                raise TurnCancelled
            ready_events = self._selector.select(0 if self._exit_time else _CANCEL_POLL_SECONDS)
            # The grace period bounds the wait for a descendant that keeps writing.
            if self._exit_time and (not ready_events or time.monotonic() - self._exit_time > _GRACE_PERIOD_SECONDS):
                self._flush_line()
                return self._exit_reason or "exited"
            for key, _ in ready_events:
                if not key.data(key.fd):
                    self._selector.unregister(key.fileobj)
                    self._open_pipes.pop(key.fd).close()
            if not self._exit_time and time.monotonic() - self._last_activity_time > idle_timeout:
                return "idle_timeout"
            if not self._exit_time and should_abort(self.process.pid):
                return "aborted"
        return self._exit_reason

    def shut_down(self) -> None:
        has_exited_cleanly = self._exit_time and not self._open_pipes and self.process.returncode == 0
        self._close_stdin_duplicate()
        if not self._exit_time:
            self._terminate_process_tree()
        self._selector.close()
        for pipe in self._open_pipes.values():
            pipe.close()
        if has_exited_cleanly:
            # Scanning all processes takes tens of milliseconds, which should not delay the next turn.
            threading.Thread(target=kill_tagged_processes, args=(RUN_TAG_VARIABLE, self._run_tag), daemon=False).start()
        else:
            kill_tagged_processes(RUN_TAG_VARIABLE, self._run_tag)

    def _close_stdin_duplicate(self) -> None:
        if self._stdin_duplicate_fd is not None:
            os.close(self._stdin_duplicate_fd)
            self._stdin_duplicate_fd = None

    def _terminate_process_tree(self) -> None:
        descendants = []
        with suppress(psutil.Error):
            descendants = psutil.Process(self.process.pid).children(recursive=True)
        self._signal_process_group(signal.SIGINT)
        self._wait_thread.join(_GRACE_PERIOD_SECONDS)
        self._signal_process_group(signal.SIGKILL)
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
        self._wait_thread.join()

    def _signal_process_group(self, signal_number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS returns EPERM for a group of zombies
            os.killpg(self.process.pid, signal_number)

    def _wait_for_exit(self, exit_write_fd: int) -> None:
        self.process.wait()
        os.close(exit_write_fd)

    def _flush_line(self) -> None:
        line, self._line_buffer = bytes(self._line_buffer), bytearray()
        self._handle_line(line)

    def _handle_line(self, line: bytes) -> None:
        if line and self._exit_reason is None:
            match self._on_line(line):
                case "reset_idle_timer":
                    self._last_activity_time = time.monotonic()
                case "close_stdin":
                    self._close_stdin_duplicate()
                case "abort":
                    self._exit_reason = "aborted"

    # Selector callbacks. Each returns whether its pipe stays open.

    def _handle_exit(self, _fd: int) -> bool:
        self._exit_time = time.monotonic()
        self._signal_process_group(signal.SIGKILL)
        return False

    def _write_stdin(self, fd: int) -> bool:
        try:
            self._pending_stdin = self._pending_stdin[os.write(fd, self._pending_stdin[:_CHUNK_BYTES]) :]
        except BlockingIOError:
            return True
        except BrokenPipeError:
            return False
        return bool(self._pending_stdin)

    def _read_stderr(self, fd: int) -> bool:
        chunk = os.read(fd, _CHUNK_BYTES)
        self.stderr_buffer += chunk
        del self.stderr_buffer[:-_STDERR_BUFFER_BYTES]
        if self._partial_stderr_line is not None:
            *lines, self._partial_stderr_line = (self._partial_stderr_line[:_CHUNK_BYTES] + chunk).split(b"\n")
            for line in lines:
                self._handle_line(line)
        return bool(chunk)

    def _read_stdout(self, fd: int) -> bool:
        chunk = os.read(fd, _CHUNK_BYTES)
        for index, fragment in enumerate([chunk, b""] if self._is_output_raw else chunk.split(b"\n")):
            if index:
                self._flush_line()
            self._line_buffer += fragment
            if len(self._line_buffer) > MAX_LINE_BYTES:
                self._exit_reason = "line_too_long"
        return bool(chunk)

"""The resource limits of a test run, and the monitor that enforces those that apply to all its processes together."""

__lazy_modules__ = ["psutil"]

import os
import shutil
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

MEBIBYTE = 1024 * 1024
_POLL_SECONDS = 0.1
_SCAN_INTERVAL_FACTOR = 10
"""The interval between two scans of the run directory, as a multiple of the duration of one scan."""
_MIN_ENTRY_BYTES = 4096
"""An empty file also counts, which limits the number of files."""


@dataclass(frozen=True)
class ResourceLimits:
    timeout_seconds: float
    memory_bytes: int = 4096 * MEBIBYTE
    file_bytes: int = 1024 * MEBIBYTE
    disk_bytes: int = 4096 * MEBIBYTE
    """The total size of the files that a run creates or modifies."""
    min_free_disk_bytes: int = 512 * MEBIBYTE
    process_count: int = 512
    output_bytes: int = 8 * MEBIBYTE


def format_size(byte_count: int) -> str:
    return f"{byte_count / MEBIBYTE:,.0f} MiB"


def describe_file_size_violation(limits: ResourceLimits) -> str:
    return f"The command reached the file size limit of {format_size(limits.file_bytes)}."


class ResourceMonitor:
    """Polls one run. Create it after `run_directory` is filled, because only later changes count as disk use."""

    def __init__(self, run_directory: Path, limits: ResourceLimits) -> None:
        self._run_directory, self._limits = run_directory, limits
        run_directory.touch()
        self._start_ctime_ns = run_directory.stat().st_ctime_ns  # the file system has its own clock
        self._start_time = time.monotonic()
        self._next_poll_time = self._next_scan_time = self._start_time + _POLL_SECONDS
        self._free_bytes_at_scan = shutil.disk_usage(run_directory).free
        self.violation = ""
        """A sentence that names the exceeded limit, or ""."""

    def should_abort(self, pid: int) -> bool:
        """Check the descendants of `pid`, at most every _POLL_SECONDS."""
        if not self.violation and time.monotonic() >= self._next_poll_time:
            self.violation = self._find_violation(pid)
            self._next_poll_time = time.monotonic() + _POLL_SECONDS
        return bool(self.violation)

    def find_disk_violation(self, processes: Sequence[psutil.Process] = ()) -> str:
        total_bytes = _measure_private_mounts(processes)
        statuses = {
            (status.st_dev, status.st_ino): status
            for status in (*_stat_tree(self._run_directory), *_stat_deleted_files(processes))
            if status.st_ctime_ns > self._start_ctime_ns
        }
        for status in statuses.values():
            if status.st_size == self._limits.file_bytes:  # the kernel truncates the write that would exceed it
                return describe_file_size_violation(self._limits)
            total_bytes += max(status.st_blocks * 512, _MIN_ENTRY_BYTES)
        if total_bytes > self._limits.disk_bytes:
            return f"The command exceeded the disk use limit of {format_size(self._limits.disk_bytes)}."
        return ""

    def _find_violation(self, pid: int) -> str:
        limits = self._limits
        if time.monotonic() - self._start_time > limits.timeout_seconds:
            return f"The command exceeded the timeout of {limits.timeout_seconds:g} s."
        try:
            processes = psutil.Process(pid).children(recursive=True)
        except psutil.Error:
            return ""
        if len(processes) > limits.process_count:
            return f"The command exceeded the limit of {limits.process_count} processes."
        if all(_measure_memory(processes, is_exact) > limits.memory_bytes for is_exact in (False, True)):
            return f"The command exceeded the memory limit of {format_size(limits.memory_bytes)}."
        free_bytes = shutil.disk_usage(self._run_directory).free
        if free_bytes < limits.min_free_disk_bytes:
            return (
                f"The command was stopped because free disk space fell below {format_size(limits.min_free_disk_bytes)}."
            )
        scan_start_time = time.monotonic()
        if scan_start_time < self._next_scan_time and self._free_bytes_at_scan - free_bytes < limits.disk_bytes / 4:
            return ""
        violation = self.find_disk_violation(processes)
        self._free_bytes_at_scan = free_bytes
        self._next_scan_time = scan_start_time + _SCAN_INTERVAL_FACTOR * (time.monotonic() - scan_start_time)
        return violation


def _measure_memory(processes: Sequence[psutil.Process], is_exact: bool) -> int:
    """The sum of RSS is fast but counts shared pages repeatedly. `is_exact` uses PSS where it is available."""
    total_bytes = 0
    for process in processes:
        with suppress(psutil.Error):
            byte_count = process.memory_info().rss
            if is_exact:
                with suppress(psutil.AccessDenied):
                    byte_count = getattr(process.memory_full_info(), "pss", byte_count)
            total_bytes += byte_count
    return total_bytes


def _stat_tree(directory: Path) -> Iterator[os.stat_result]:
    pending_directories = [str(directory)]
    while pending_directories:
        with suppress(OSError), os.scandir(pending_directories.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending_directories.append(entry.path)


def _stat_deleted_files(processes: Sequence[psutil.Process]) -> Iterator[os.stat_result]:
    """Yield the status of the open files that have no name, such as anonymous temporary files. Linux only."""
    for process in processes:
        with suppress(OSError), os.scandir(f"/proc/{process.pid}/fd") as entries:
            for entry in entries:
                with suppress(OSError):
                    status = entry.stat()
                    if stat.S_ISREG(status.st_mode) and not status.st_nlink:
                        yield status


def _measure_private_mounts(processes: Sequence[psutil.Process]) -> int:
    """Return the bytes in the sandbox's own tmpfs mounts, which some versions of Codex leave writable. Linux only."""
    used_bytes = {}
    for mount_point in ("/", "/dev"):
        host_device = Path(mount_point).stat().st_dev
        for process in processes:
            with suppress(OSError):
                # One descriptor serves both calls, because the sandbox changes its root while it starts.
                descriptor = os.open(f"/proc/{process.pid}/root{mount_point}", os.O_RDONLY | os.O_DIRECTORY)
                try:
                    device, usage = os.fstat(descriptor).st_dev, os.fstatvfs(descriptor)
                finally:
                    os.close(descriptor)
                if device != host_device:
                    used_bytes[device] = (usage.f_blocks - usage.f_bfree) * usage.f_frsize
    return sum(used_bytes.values())

"""Kills processes by a tag in their environment. Unlike a process group or parent PID, a tag survives daemonizing."""

__lazy_modules__ = ["psutil"]

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import psutil

REVIEW_TAG_VARIABLE = "CODEX_REVIEW_MARK"
RUN_TAG_VARIABLE = "CODEX_REVIEW_RUN"
"""Identifies the descendants of one child process. The other agent's processes have the same review tag."""


def compute_process_tag(review_directory: Path) -> str:
    """Return the environment value that identifies the child processes of the review in `review_directory`."""
    return hashlib.sha256(os.fsencode(review_directory)).hexdigest()[:24]


def kill_orphan_processes(process_tag: str) -> int:
    """Kill the processes that remain from an earlier run of the review with `process_tag`. Return their count."""
    return kill_tagged_processes(REVIEW_TAG_VARIABLE, process_tag)


def kill_tagged_processes(variable: str, tag: str) -> int:
    """Kill every other process whose environment has `variable` set to `tag`. Return their count."""
    killed_pids: set[int] = set()
    while True:  # a process that is forked during one scan is found by the next
        previous_count = len(killed_pids)
        for pid in set(psutil.pids()) - killed_pids - {os.getpid()}:
            with suppress(psutil.Error, OSError, SystemError):  # on macOS, environ() can raise SystemError
                process = psutil.Process(pid)
                if process.environ().get(variable) == tag:
                    process.kill()
                    killed_pids.add(pid)
        if len(killed_pids) == previous_count:
            return previous_count

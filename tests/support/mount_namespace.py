"""Allows a test to write under system directories such as /etc without changing them for any other process."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def overlay_directory(directory, temporary_directory):
    """Overlay `directory` for this thread and the threads and processes it starts. Skip the test if not permitted."""
    if sys.platform != "linux":
        pytest.skip("mount namespaces require Linux")
    working_directory = Path.cwd()
    with Path("/proc/thread-self/ns/mnt").open("rb") as original_namespace:
        try:
            os.unshare(os.CLONE_NEWNS)
        except OSError as error:
            pytest.skip(f"cannot create a mount namespace: {error.strerror}")
        try:
            layers = temporary_directory / "overlay"
            layers.mkdir()
            _run_mount("--make-rprivate", "/")
            _run_mount("-t", "tmpfs", "tmpfs", layers)
            for name in ("upper", "work"):
                (layers / name).mkdir()
            options = f"lowerdir={directory},upperdir={layers}/upper,workdir={layers}/work"
            _run_mount("-t", "overlay", "overlay", "-o", options, directory)
            yield Path(directory)
        finally:
            os.unshare(os.CLONE_FS)  # setns fails while another thread shares the file system attributes
            os.setns(original_namespace.fileno(), os.CLONE_NEWNS)
            os.chdir(working_directory)


def _run_mount(*arguments):
    result = subprocess.run(["mount", *arguments], capture_output=True, text=True, check=False)
    if result.returncode:
        pytest.skip(f"cannot mount in a private namespace: {result.stderr.strip()}")

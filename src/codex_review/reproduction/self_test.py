"""Verifies that the test sandbox enforces its restrictions on this machine, before any test runs in it."""

import json
import selectors
import shutil
import socket
import sys
import threading
from pathlib import Path

from codex_review.agents.codex.sandbox import SELF_TEST_REMEDY
from codex_review.errors import ReviewError
from codex_review.redaction import sanitize_diagnostic
from codex_review.reproduction.limits import ResourceLimits
from codex_review.reproduction.sandbox import CommandSandbox, RunDirectory

_LIMITS = ResourceLimits(timeout_seconds=30, min_free_disk_bytes=0)
"""The result is cached, so it must not depend on a temporary lack of disk space."""
_MAX_ENTRY_COUNT = 20
"""The number of entries that are probed in each private directory."""

# Prints the indexes of the readable paths, and nothing of their content. A denied path can appear as an empty one.
_PROBE_SCRIPT = """
import os, socket, sys

def attempt(action):
    try:
        return action()
    except OSError:
        return None

def has_content(path):
    return os.listdir(path) if os.path.isdir(path) else os.path.isfile(path) and open(path, "rb").read(1)

port, outside_file, *paths = sys.argv[1:]
open("written", "w").close()
print([index for index, path in enumerate(paths) if attempt(lambda: has_content(path))])
attempt(lambda: open(outside_file, "w").close())
attempt(lambda: socket.socket().connect(("127.0.0.1", int(port))))
"""


def run_self_test(sandbox: CommandSandbox) -> str:
    """Return "" if `sandbox` starts and enforces every restriction, else the cause as one or more sentences."""
    try:
        run = sandbox.create_run_directory()
        try:
            return sanitize_diagnostic(_probe_sandbox(sandbox, run))
        finally:
            shutil.rmtree(run.path, ignore_errors=True)
    except ReviewError as error:
        return str(error)
    except OSError as error:
        return sanitize_diagnostic(f"The sandbox's self-test could not run: {error}.")


def _probe_sandbox(sandbox: CommandSandbox, run: RunDirectory) -> str:
    run.copy.mkdir()
    outside_file, private_file = run.path / "written", run.path.parent.with_name(f"self-test-{run.path.name}")
    # This interpreter is the only program that is certain to exist and can open a socket.
    interpreter = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    readable_paths = [Path(sys.base_prefix).resolve(), interpreter.parent]
    private_file.write_text("text\n")
    try:
        paths = [private_file]
        for path in sandbox.private_paths:
            paths += sandbox.list_private_entries(path, readable_paths)[:_MAX_ENTRY_COUNT]
        with socket.create_server(("127.0.0.1", 0)) as listener:
            arguments = map(str, (listener.getsockname()[1], outside_file, *paths))
            argv = [str(interpreter), "-I", "-S", "-c", _PROBE_SCRIPT, *arguments]
            result = sandbox.run_command(run, argv, readable_paths, {}, _LIMITS, threading.Event())
            has_connected = _has_pending_connection(listener)
    finally:
        private_file.unlink()
    if not result.has_started:
        return f"{result.error.rstrip('.')}. {SELF_TEST_REMEDY}"
    try:
        readable_indexes = json.loads(result.output.splitlines()[-1]) if result.exit_code == 0 else None
    except ValueError, IndexError:
        readable_indexes = None
    if readable_indexes is None:
        return f"The sandbox's self-test could not run: {result.error or result.output[-400:].strip()}"
    # Writes and connections are checked on the host, because they can succeed on the sandbox's private resources.
    checks = {
        "can connect to a port of this machine": has_connected,
        "can write outside its copy": outside_file.exists(),
        "cannot write to its copy": not (run.copy / "written").exists(),
    }
    violations = [description for description, is_violated in checks.items() if is_violated]
    violations += [f"can read {paths[index]}" for index in readable_indexes[-1:]]
    return f"The sandbox failed its self-test: a command {', and '.join(violations)}." if violations else ""


def _has_pending_connection(listener: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(listener, selectors.EVENT_READ)
        return bool(selector.select(0))

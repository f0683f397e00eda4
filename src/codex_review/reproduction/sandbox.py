"""Runs one command in Codex's sandbox, with no network, an empty environment and resource limits."""

__lazy_modules__ = ["psutil"]

import math
import os
import secrets
import signal
import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil

from codex_review.agents.access_policy import (
    expand_deny_paths,
    get_outermost_paths,
    get_private_paths,
    is_inside,
    validate_paths,
)
from codex_review.agents.cli_runner import CliRunner
from codex_review.agents.codex.config_options import TomlValue, build_config_options
from codex_review.agents.codex.sandbox import (
    find_codex_installation,
    find_program_directories,
    get_minimal_directories,
    list_aliases,
)
from codex_review.agents.failures import extract_error_message
from codex_review.agents.orphan_processes import REVIEW_TAG_VARIABLE, RUN_TAG_VARIABLE, compute_process_tag
from codex_review.agents.process import Command, LineAction, run_command
from codex_review.agents.protocol import AgentAccess, AgentConfig
from codex_review.agents.registry import CODEX
from codex_review.debate.settings import AgentSettings
from codex_review.reproduction.limits import (
    ResourceLimits,
    ResourceMonitor,
    describe_file_size_violation,
    format_size,
)
from codex_review.workspace.workspace import RUNS_DIRECTORY_NAME

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
_DEFAULT_ENVIRONMENT = {"PATH": _SYSTEM_PATH, "LANG": "C.UTF-8", "CI": "1"}
"""Tests of terminal output fail under a variable such as NO_COLOR, so the runner strips escape sequences instead."""
_THREADS_PER_PROCESS = 8
_START_MARKER = "sandbox-started"
"""Distinguishes the command's exit code from Codex's own, which is also 1 for a configuration error."""

# Runs outside the sandbox. Its stdin closes when this program exits, even by SIGKILL, which kills the process group.
_WATCHDOG_SCRIPT = """
exec 3<&0 </dev/null
(read -r line <&3; kill -s KILL 0) >/dev/null 2>&1 &
exec "$@" 3<&-
"""
# Runs inside the sandbox. A ulimit call fails only if the inherited limit is lower. Bash's -u is dash's -p.
_LIMITS_SCRIPT = f"""
{{ ulimit -c 0; ulimit -d "$1"; ulimit -f "$2"; ulimit -u "$3" || ulimit -p "$3"; }} 2>/dev/null
shift 3
echo {_START_MARKER}
exec /usr/bin/env -i "{REVIEW_TAG_VARIABLE}=${REVIEW_TAG_VARIABLE}" "{RUN_TAG_VARIABLE}=${RUN_TAG_VARIABLE}" "$@" 2>&1
"""


@dataclass(frozen=True)
class RunDirectory:
    """A command can write to `copy`, `home` and `tmp`, and cannot read the rest of `path`."""

    path: Path

    @property
    def copy(self) -> Path:
        return self.path / "copy"

    @property
    def home(self) -> Path:
        return self.path / "home"

    @property
    def tmp(self) -> Path:
        return self.path / "tmp"


@dataclass(frozen=True)
class SandboxResult:
    exit_code: int | None
    """None if `error` is set."""
    output: str
    """All of stdout and stderr, not redacted."""
    error: str = ""
    has_started: bool = True


class CommandSandbox:
    """Thread-safe. Methods raise ReviewError if Codex is missing or a path is unsupported, and OSError."""

    def __init__(self, review_directory: Path, user_directories: Sequence[Path]) -> None:
        review_directory = review_directory.resolve()
        self._runs_directory = review_directory / RUNS_DIRECTORY_NAME
        self._config = AgentConfig(
            AgentSettings(program=CODEX.program),
            AgentAccess(self._runs_directory, self._runs_directory, user_directories=tuple(user_directories)),
            schema={},
            temporary_directory=self._runs_directory,
            reviews_directory=review_directory.parent,
            process_tag=compute_process_tag(review_directory),
        )
        self.private_paths = list(dict.fromkeys([Path.home().resolve(), *get_private_paths(self._config)]))

    def create_run_directory(self) -> RunDirectory:
        """Create everything but `copy`. The name is short because the length of a socket path is limited."""
        run = RunDirectory(self._runs_directory / secrets.token_hex(4))
        self._runs_directory.mkdir(mode=0o700, exist_ok=True)
        for directory in (run.path, run.home, run.tmp, run.path / "codex"):
            directory.mkdir(mode=0o700)
        return run

    def list_private_entries(self, private_path: Path, readable_paths: Sequence[Path]) -> list[Path]:
        """Return paths that cover `private_path`, except for what a command with `readable_paths` may read."""
        # The runs directory is not expanded, because its entries change while a sandbox starts.
        allowed_paths = [*self._get_readable_paths(readable_paths), self._runs_directory]
        entries = list(expand_deny_paths(private_path, [*allowed_paths, *(path.resolve() for path in allowed_paths)]))
        return [*list_aliases(entries, readable_paths), *entries]

    def run_command(
        self,
        run: RunDirectory,
        argv: Sequence[str],
        readable_paths: Sequence[Path],
        environment: Mapping[str, str],
        limits: ResourceLimits,
        cancel_event: threading.Event,
        denied_paths: Sequence[Path] = (),
    ) -> SandboxResult:
        """Run `argv` in `run.copy`. Raises TurnCancelled if `cancel_event` is set."""
        command = self._build_command(run, argv, readable_paths, denied_paths, environment, limits)
        monitor = ResourceMonitor(run.path, limits)
        stdout = bytearray()

        def append_output(chunk: bytes) -> LineAction:
            stdout.extend(chunk)
            return "abort" if len(stdout) > limits.output_bytes else "continue"

        result = run_command(command, append_output, cancel_event, math.inf, monitor.should_abort)
        _, marker, output = stdout.decode(errors="replace").partition(f"{_START_MARKER}\n")
        error = monitor.violation
        if len(stdout) > limits.output_bytes:
            error = f"The command exceeded the output limit of {format_size(limits.output_bytes)}."
        elif not error and not marker:
            error = f"The sandbox failed to start: {extract_error_message(result.stderr) or 'no error message'}"
        elif not error and result.exit_code:
            error = _describe_abnormal_exit(result.exit_code, argv[0], limits) or monitor.find_disk_violation()
        return SandboxResult(None if error else result.exit_code, output, error, has_started=bool(marker))

    @cached_property
    def _codex_installation(self) -> Path:
        return find_codex_installation(CliRunner(self._config))

    @cached_property
    def _user_thread_count(self) -> int:
        """RLIMIT_NPROC counts threads, and on some systems also those of the user's other processes."""
        processes = (process.info for process in psutil.process_iter(["uids", "num_threads"]))
        thread_counts = (
            info["num_threads"] or 1 for info in processes if info["uids"] and info["uids"].real == os.getuid()
        )
        return sum(thread_counts)

    def _get_readable_paths(self, requested_paths: Sequence[Path]) -> list[Path]:
        paths = dict.fromkeys([self._codex_installation, *find_program_directories(), *requested_paths])
        return [path for path in paths if path.resolve() not in self.private_paths]

    def _build_command(
        self,
        run: RunDirectory,
        argv: Sequence[str],
        readable_paths: Sequence[Path],
        denied_paths: Sequence[Path],
        environment: Mapping[str, str],
        limits: ResourceLimits,
    ) -> Command:
        installation = self._codex_installation
        # A launcher script or a shim would need the user's environment, so the native binary is started directly.
        executable = installation / "bin" / CODEX.program if installation.is_dir() else installation
        # Codex merges profiles of the same name across config files, so the name must be unpredictable.
        profile_name = f"test_{secrets.token_hex(8)}"
        profile: dict[str, TomlValue] = {"filesystem": self._build_filesystem_rules(run, readable_paths, denied_paths)}
        if sys.platform == "linux":
            # Disabling the network also blocks socket pairs and a test's own servers, which gives false failures.
            # With the proxy and no allowed domain, the command has a network namespace without a route instead.
            profile["network"] = {"enabled": True, "dangerously_allow_all_unix_sockets": True}
            network_options = ["--enable", "network_proxy"]
        else:
            network_options = ["--allow-unix-socket", str(run.tmp)]
        variables = {**_DEFAULT_ENVIRONMENT, **environment, "HOME": str(run.home), "TMPDIR": str(run.tmp)}
        max_thread_count = self._user_thread_count + _THREADS_PER_PROCESS * limits.process_count
        # The per-process data limit is above the monitor's, so that gradual growth is reported by name.
        ulimit_values = (2 * limits.memory_bytes // 1024, limits.file_bytes // 512, max_thread_count)
        arguments = [
            *("/bin/sh", "-c", _WATCHDOG_SCRIPT, "sh"),
            *(str(executable), "sandbox", *network_options, "-P", profile_name, "-C", str(run.copy)),
            *build_config_options({f"permissions.{profile_name}": profile, "analytics.enabled": False}),
            *("--", "/bin/sh", "-c", _LIMITS_SCRIPT, "sh", *map(str, ulimit_values)),
            *(f"{name}={value}" for name, value in variables.items()),
            *("/bin/sh", "-c", 'exec "$@"', "sh", *argv),  # env would take a program name with "=" for a variable
        ]
        # The command can read this environment in /proc/1/environ. Codex rejects a CODEX_HOME inside its TMPDIR.
        launcher_environment = {
            "PATH": _SYSTEM_PATH,
            "HOME": str(run.home),
            "TMPDIR": str(run.tmp),
            "CODEX_HOME": str(run.path / "codex"),
        }
        process_tag = self._config.process_tag
        return Command(arguments, run.path, launcher_environment, process_tag, keep_stdin_open=True, is_output_raw=True)

    def _build_filesystem_rules(
        self, run: RunDirectory, requested_paths: Sequence[Path], requested_denials: Sequence[Path]
    ) -> dict[str, TomlValue]:
        readable_paths = self._get_readable_paths(requested_paths)
        visible_directories = [*get_minimal_directories(), *(path.resolve() for path in readable_paths)]
        denied_paths = [
            entry
            for path in self.private_paths
            if is_inside(path, visible_directories) and os.path.lexists(path)  # others are unreadable without a rule
            for entry in self.list_private_entries(path, requested_paths)
        ]
        denied_paths += [*requested_denials, *list_aliases(requested_denials, requested_paths)]
        denied_paths = get_outermost_paths(denied_paths)  # nested denials fail at startup
        validate_paths(self._config, [run.path, *readable_paths, *denied_paths])
        # Codex interprets glob characters in a plain path entry. As the base of a "." entry, the path is literal.
        rules: dict[str, TomlValue] = {":minimal": "read"}
        rules |= {str(path): {".": "read"} for path in readable_paths}
        rules |= {str(path): {".": "write"} for path in (run.copy, run.home, run.tmp)}
        return rules | {str(path): {".": "deny"} for path in denied_paths}


def _describe_abnormal_exit(exit_code: int, program: str, limits: ResourceLimits) -> str:
    if exit_code in (126, 127):
        problem = "is not executable" if exit_code == 126 else "was not found"
        return f"The program {program!r}, or one that it starts, {problem} in the sandbox (exit code {exit_code})."
    if exit_code in (128 + signal.SIGXFSZ, -signal.SIGXFSZ):
        return describe_file_size_violation(limits)
    if exit_code < 0 or exit_code == 128 + signal.SIGKILL:
        return f"The command was killed by signal {abs(exit_code) % 128}."
    return ""

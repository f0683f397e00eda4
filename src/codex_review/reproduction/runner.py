"""Runs a test command in the sandbox, in a fresh copy of the snapshot."""

import re
import shutil
import stat
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

from codex_review.agents.protocol import TurnCancelled
from codex_review.debate.evidence import CommandResult
from codex_review.debate.settings import Settings
from codex_review.errors import InvalidInputError, ReviewError
from codex_review.filesystem import remove_in_background
from codex_review.redaction import sanitize_text
from codex_review.reproduction.limits import ResourceLimits, describe_file_size_violation, format_size
from codex_review.reproduction.project_copy import create_project_copy, estimate_copy_bytes
from codex_review.reproduction.sandbox import CommandSandbox, RunDirectory, SandboxResult
from codex_review.reproduction.self_test import run_self_test
from codex_review.reproduction.toolchains import find_toolchain
from codex_review.workspace.workspace import Workspace

MAX_OUTPUT_LENGTH = 8000
_REDACTION_MARGIN_LENGTH = 100_000
"""Extra characters that are redacted before truncation, so that a secret at the boundary matches its pattern."""
_CANCEL_POLL_SECONDS = 0.1

_INVALID_CHARACTER = re.compile("[\x00\ud800-\udfff]")
_COLOR_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_NETWORK_ERROR = re.compile(
    "connection refused|network is unreachable|failure in name resolution|could not resolve host"
    "|ECONNREFUSED|ENETUNREACH|EAI_AGAIN",
    re.IGNORECASE,
)
_FILE_SIZE_ERROR = re.compile("file too large|EFBIG", re.IGNORECASE)
"""Python, Node.js and Go ignore SIGXFSZ, so they report the limit as an error instead of being killed."""
_FILE_ERROR = re.compile("no such file|permission denied|operation not permitted", re.IGNORECASE)


class SandboxRunner:
    """Thread-safe. At most `settings.jobs` copies exist at once, including those that are being deleted."""

    def __init__(
        self, workspace: Workspace, review_directory: Path, settings: Settings, limits: ResourceLimits | None = None
    ) -> None:
        self._workspace, self._limits = workspace, limits or ResourceLimits(settings.test_timeout)
        self._sandbox = CommandSandbox(review_directory, workspace.user_directories)
        self._copy_semaphore = threading.BoundedSemaphore(settings.jobs)
        self._lock = threading.Lock()
        self._self_test_failure: str | None = None
        self._copy_bytes: int | None = None
        self._reserved_bytes = 0

    def check_sandbox(self) -> str:
        """Return "" if the sandbox passes its self-test, else the cause. The self-test runs once."""
        with self._lock:
            if self._self_test_failure is None:
                self._self_test_failure = run_self_test(self._sandbox)
            return self._self_test_failure

    def run_command(
        self, files: Mapping[str, bytes], command: Sequence[str], expected_output: str, cancel_event: threading.Event
    ) -> CommandResult:
        """Run `command` in the root of a fresh copy of the built snapshot, with `files` written over it.

        Raises TurnCancelled if `cancel_event` is set. Every other problem is returned as `CommandResult.error`.
        """
        try:
            _validate_input(files, command)
            if cause := self.check_sandbox():
                return CommandResult(error=cause)
            run = self._acquire_run_directory(cancel_event)
            try:
                self._create_copy(run)
                # This precedes the writes, so that the content of `files` cannot widen the readable paths.
                toolchain = find_toolchain(self._workspace, run.copy, command, cancel_event)
                for path, content in files.items():
                    _write_file(run.copy, path, content)
                result = self._sandbox.run_command(
                    run,
                    command,
                    toolchain.readable_paths,
                    toolchain.environment,
                    self._limits,
                    cancel_event,
                    toolchain.denied_paths,
                )
            finally:
                remove_in_background(run.path, self._copy_semaphore.release)
        except ReviewError as error:
            return CommandResult(error=sanitize_text(str(error)))
        except OSError as error:
            return CommandResult(error=sanitize_text(f"Cannot prepare the test's copy: {error.strerror or error}."))
        return self._convert_result(result, run, expected_output)

    def _acquire_run_directory(self, cancel_event: threading.Event) -> RunDirectory:
        while not cancel_event.is_set():
            if self._copy_semaphore.acquire(timeout=_CANCEL_POLL_SECONDS):
                try:
                    return self._sandbox.create_run_directory()
                except OSError:
                    self._copy_semaphore.release()
                    raise
        raise TurnCancelled

    def _create_copy(self, run: RunDirectory) -> None:
        """Raises ReviewError unless there is disk space for this copy and for those that other threads are creating."""
        with self._lock:
            if self._copy_bytes is None:
                self._copy_bytes = estimate_copy_bytes(self._workspace)
            copy_bytes, free_bytes = self._copy_bytes, shutil.disk_usage(run.path).free
            required_bytes = copy_bytes + self._reserved_bytes + self._limits.min_free_disk_bytes
            if free_bytes < required_bytes:
                raise ReviewError(
                    f"Too little disk space for a copy of the project: {format_size(free_bytes)} is free, "
                    f"and {format_size(required_bytes)} is required."
                )
            self._reserved_bytes += copy_bytes
        try:
            create_project_copy(self._workspace, run.copy)
        finally:
            with self._lock:
                self._reserved_bytes -= copy_bytes

    def _convert_result(self, result: SandboxResult, run: RunDirectory, expected_output: str) -> CommandResult:
        output = _replace_run_paths(_COLOR_SEQUENCE.sub("", result.output).replace("\r\n", "\n"), run)
        has_expected_output = bool(expected_output) and expected_output in output
        output = sanitize_text(output[-MAX_OUTPUT_LENGTH - _REDACTION_MARGIN_LENGTH :])[-MAX_OUTPUT_LENGTH:]
        error = result.error
        if result.exit_code and expected_output and not has_expected_output:
            error = self._describe_denied_access(output)
        return CommandResult(
            exit_code=None if error else result.exit_code,
            output=output,
            has_expected_output=has_expected_output,
            error=sanitize_text(_replace_run_paths(error, run)),
        )

    def _describe_denied_access(self, output: str) -> str:
        """The sandbox reports no denials, so they are inferred from the `output` of an unexpected failure."""
        if _FILE_SIZE_ERROR.search(output):
            return describe_file_size_violation(self._limits)
        if _NETWORK_ERROR.search(output):
            return "The command failed with a connection error, and the sandbox has no network access."
        private_path = re.compile(
            "|".join(["~/", *(rf"{re.escape(str(path))}\b" for path in self._sandbox.private_paths)])
        )
        if any(_FILE_ERROR.search(line) and private_path.search(line) for line in output.splitlines()):
            return (
                "The command failed on a path in the home directory or the original project, which the sandbox hides."
            )
        return ""


def _validate_input(files: Mapping[str, bytes], command: Sequence[str]) -> None:
    if not command or not command[0]:
        raise InvalidInputError("The command is empty.")
    if any(map(_INVALID_CHARACTER.search, command)):
        raise InvalidInputError("The command contains a NUL character or invalid Unicode.")
    for path in files:
        parts = PurePosixPath(path.casefold()).parts
        problems = {
            "is empty": not parts,
            "is absolute": path.startswith("/"),
            "contains `..`": ".." in parts,
            "contains `.git`": ".git" in parts,
            "contains a NUL character or invalid Unicode": bool(_INVALID_CHARACTER.search(path)),
        }
        for description, is_present in problems.items():
            if is_present:
                raise InvalidInputError(f"The path {path!r} {description}.")


def _write_file(copy_directory: Path, path: str, content: bytes) -> None:
    """Nothing has run in `copy_directory` yet, so no link can appear between the check and the write."""
    file = copy_directory
    try:
        for part in PurePosixPath(path).parts:
            file.mkdir(exist_ok=True)
            file /= part
            if file.is_symlink():
                raise InvalidInputError(f"The path {path!r} passes through a symbolic link.")
        mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o644
        file.unlink(missing_ok=True)  # it may be read-only
        file.write_bytes(content)
        file.chmod(mode)
    except OSError as error:
        raise InvalidInputError(f"Cannot write the path {path!r}: {error.strerror}.") from None


def _replace_run_paths(text: str, run: RunDirectory) -> str:
    for path, replacement in ((f"{run.copy}/", ""), (run.copy, "."), (run.home, "~"), (run.tmp, "$TMPDIR")):
        text = text.replace(str(path), replacement)
    return text

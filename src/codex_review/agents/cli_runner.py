"""Builds the commands of one agent's CLI, with the same environment for turns and probes, and runs the probes."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cached_property
from pathlib import Path

from codex_review.agents.failures import create_failure, create_process_failure
from codex_review.agents.process import Command, capture_output
from codex_review.agents.protocol import AgentConfig, AgentFailure, HealthCheck
from codex_review.agents.registry import get_backend, get_search_path, get_user_paths
from codex_review.filesystem import write_file_atomically


class CliRunner:
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._backend = get_backend(config.settings.program)

    @cached_property
    def executable(self) -> Path:
        if path := self._backend.find_executable():
            return path
        raise create_failure(self._backend.program, "missing")

    def build_command(self, arguments: Sequence[str], cwd: Path | None = None, stdin: bytes = b"") -> Command:
        """`cwd` defaults to the temporary directory, where no repository file can configure a version manager."""
        temporary_directory = self._create_temporary_directory()
        argv = [str(self.executable), *arguments]
        return Command(argv, cwd or temporary_directory, _build_environment(), self._config.process_tag, stdin)

    def get_output(self, *arguments: str) -> str:
        """Return the stdout of a probe. Raises AgentFailure unless it exits with code 0."""
        result, output = capture_output(self.build_command(arguments))
        if result.exit_code != 0:
            raise create_process_failure(self._backend.program, result)
        return output

    def get_version(self) -> str:
        if match := re.search(r"\d+\.\d+\.\d+", self.get_output("--version")):
            return match[0]
        raise create_failure(self._backend.program, "crashed", f"`{self.executable} --version` printed no version")

    def write_input_file(self, name: str, text: str) -> str:
        """Write `text` to a file and return its path. The program prefix lets agents share a temporary directory."""
        path = self._create_temporary_directory() / f"{self._backend.program}-{name}"
        write_file_atomically(path, text.encode(errors="replace"))  # a concurrent turn may be reading it
        return str(path)

    def run_health_checks(self, probes: dict[str, Callable[[], str]]) -> list[HealthCheck]:
        """Run `probes` concurrently. Each returns a description of its result or raises AgentFailure.

        If the first probe fails, the program is unusable, and only that result is returned.
        """

        def run_check(name: str) -> HealthCheck:
            title = f"{self._backend.display_name} {name}"
            try:
                return HealthCheck(title, probes[name]())
            except AgentFailure as error:
                return HealthCheck(title, error.failure.cause, error.failure)

        with ThreadPoolExecutor(len(probes)) as pool:
            futures = [pool.submit(copy_context().run, run_check, name) for name in probes]
            checks = [future.result() for future in futures]
        return checks[:1] if checks[0].failure else checks

    def _create_temporary_directory(self) -> Path:
        self._config.temporary_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self._config.temporary_directory


def _build_environment() -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name != "CLAUDECODE"}
    environment["PATH"] = os.pathsep.join(map(_resolve_nix_symlink, get_search_path()))
    # The CLIs run git outside any sandbox, and git executes programs that a repository's config specifies.
    environment["GIT_DIR"] = os.devnull
    for user_path in get_user_paths():
        if directory := environment.get(user_path.variable):  # the child has a different cwd
            environment[user_path.variable] = str(Path(directory).absolute())
    return environment


def _resolve_nix_symlink(directory: str) -> str:
    """Nix adds symlinks in the home directory to the PATH, but only their targets are readable in the sandbox."""
    target = os.path.realpath(directory)
    return target if target.startswith("/nix/store/") else directory

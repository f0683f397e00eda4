"""Runs git without hooks, network access or optional writes."""

__lazy_modules__ = ["logging"]

import logging
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Self

from codex_review.errors import InvalidInputError
from codex_review.redaction import sanitize_diagnostic
from codex_review.text import collapse_whitespace

# These locate git, its configuration and its credentials. The other GIT_ variables, which a hook inherits, redirect it.
_INHERITED_PREFIXES = ("GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_CEILING_DIRECTORIES", "GIT_SSH", "GIT_SSL_", "GIT_ASKPASS")
_READ_ONLY_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_FLUSH": "0",
    "LC_ALL": "C",
}
_NO_HOOKS = ("core.fsmonitor=", f"core.hooksPath={os.devnull}")


class GitError(InvalidInputError):
    pass


def get_git_environment() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_INHERITED_PREFIXES)
    }


def join_null_terminated(fields: Iterable[str]) -> bytes:
    return os.fsencode("".join([f"{field}\0" for field in fields]))


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)
    config: tuple[str, ...] = ()
    """Values for `git -c`."""

    def with_overrides(self, *config: str, **env: str) -> Self:
        return replace(self, env={**self.env, **env}, config=(*self.config, *config))

    def run_process(
        self, *args: str, stdin: bytes | IO[bytes] = b"", success_exit_codes: tuple[int, ...] = (0,)
    ) -> subprocess.CompletedProcess[bytes]:
        options = [argument for setting in (*_NO_HOOKS, *self.config) for argument in ("-c", setting)]
        start_time = time.monotonic()
        try:
            process = subprocess.run(
                ["git", *options, *args],
                cwd=self.cwd,
                env={**get_git_environment(), **_READ_ONLY_ENVIRONMENT, **self.env},
                stdin=None if isinstance(stdin, bytes) else stdin,
                input=stdin if isinstance(stdin, bytes) else None,
                capture_output=True,
            )
        except OSError as error:
            raise GitError(sanitize_diagnostic(f"Cannot run git in {self.cwd}: {error}")) from error
        # No handler exists until another module loads logging, and loading it here would slow `list` by 10%.
        if "logging" in sys.modules:
            logging.getLogger(__name__).debug(
                "git %s: exit_code=%d duration=%.3fs", args[0], process.returncode, time.monotonic() - start_time
            )
        if process.returncode not in success_exit_codes:
            raise GitError(
                f"git failed: {collapse_whitespace(sanitize_diagnostic(os.fsdecode(process.stderr)))[:1000]}"
            )
        return process

    def get_bytes(self, *args: str, stdin: bytes | IO[bytes] = b"") -> bytes:
        return self.run_process(*args, stdin=stdin).stdout

    def get_output(self, *args: str, stdin: bytes | IO[bytes] = b"") -> str:
        return os.fsdecode(self.get_bytes(*args, stdin=stdin)).removesuffix("\n")

    def try_get_output(self, *args: str) -> str | None:
        """Return None if git fails."""
        try:
            return self.get_output(*args)
        except GitError:
            return None

    def get_null_separated_fields(self, *args: str, stdin: bytes = b"") -> list[str]:
        """Split the output of a command with -z. Exit code 1, which means no match for a search, is no error."""
        return os.fsdecode(self.run_process(*args, stdin=stdin, success_exit_codes=(0, 1)).stdout).split("\0")[:-1]

    def resolve_commit(self, revision: str) -> str | None:
        # Peeled in a second step, because a suffix would become part of a search such as ":/fix".
        object_id = self.try_get_output("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        if not object_id or object_id.startswith("^"):
            return None
        return self.try_get_output("rev-parse", "--verify", "--quiet", f"{object_id}^{{commit}}")

    def find_common_directory(self) -> Path | None:
        """Return the git directory that all worktrees share, or None outside a repository."""
        output = self.try_get_output("rev-parse", "--git-common-dir")
        return (self.cwd / output).resolve() if output else None


def find_project_root(cwd: Path) -> Path:
    """Return the real path of the git top level, else of `cwd`. Raises GitError if git distrusts the repository."""
    try:
        return Path(Git(cwd).get_output("rev-parse", "--show-toplevel") or cwd).resolve()
    except GitError as error:
        if "safe.directory" in str(error):
            raise
    return cwd.resolve()

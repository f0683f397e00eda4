"""Runs the GitHub CLI `gh` and the GitLab CLI `glab`, and converts their failures to errors that name the cause."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Literal

from codex_review.errors import InvalidInputError
from codex_review.forges import FORGE_TERMS, ForgeName, ForgeTerms
from codex_review.git.command import get_git_environment
from codex_review.redaction import sanitize_diagnostic
from codex_review.text import collapse_whitespace

FailureCause = Literal["not_installed", "no_login", "no_permission", "not_found", "rate_limit", "connection", "other"]

TIMEOUT_SECONDS = 60
PAGE_SIZE = 100
_MAX_DETAIL_LENGTH = 500
_RESPONSE_HEADER_PATTERN = re.compile(rb"HTTP/\S+ (\d{3}).*?\n\r?\n", re.DOTALL)

_NONINTERACTIVE_ENVIRONMENT = {
    "NO_COLOR": "1",
    "CLICOLOR_FORCE": "0",
    "DO_NOT_TRACK": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_FORCE_TTY": "",
    "GH_DEBUG": "false",
    "GH_TELEMETRY": "false",
    "GLAB_NO_PROMPT": "true",
    "GLAB_DEBUG_HTTP": "false",
    "GLAB_CHECK_UPDATE": "false",
    "GLAB_SEND_TELEMETRY": "false",
}
# The first match applies. GitHub reports a rate limit with the status 403.
_CAUSE_PATTERNS: dict[FailureCause, str] = {
    "rate_limit": r"HTTP 429|rate limit|submitted too quickly",
    "no_login": r"HTTP 401|auth login|GH_TOKEN|unauthenticated",
    "no_permission": r"HTTP 403|not accessible by",
    "not_found": r"HTTP 404|could not resolve to a",
    "connection": r"HTTP 50[234]|\bEOF\b|dial tcp|error connecting|connection (reset|refused)|broken pipe|timeout|tls:",
}
_CAUSE_DESCRIPTIONS: dict[FailureCause, str] = {
    "rate_limit": "{title}'s rate limit is exceeded. Try again later.",
    "no_login": "{program} is not logged in. Run `{program} auth login`.",
    "no_permission": "{program}'s token has no permission for it.",
    "not_found": "it was not found, or {program}'s token cannot access it.",
    "connection": "the connection to {title} failed.",
    "other": "{program} failed.",
}


class ForgeError(InvalidInputError):
    """After the cause "connection", the server may have executed the request."""

    def __init__(self, message: str, cause: FailureCause = "other", http_status: int | None = None) -> None:
        super().__init__(message)
        self.cause, self.http_status = cause, http_status


@dataclass(frozen=True)
class ForgeCli:
    """In every method, `operation` completes the phrase "Cannot ...", as in "read pull request 7"."""

    forge: ForgeName
    cwd: Path
    host: str | None = None
    """The host of API requests. If None, the program selects it from its configuration and the remotes of `cwd`."""

    @property
    def terms(self) -> ForgeTerms:
        return FORGE_TERMS[self.forge]

    def find_executable(self) -> str:
        if executable := shutil.which(self.terms.program, path=_get_absolute_search_path()):
            return executable
        title, program, install_url, *_ = self.terms
        raise ForgeError(f"The {title} CLI, `{program}`, is not installed. See {install_url}.", "not_installed")

    def run_command(self, operation: str, *arguments: str, body: object = None) -> Any:
        """Run the program with `body` as JSON on stdin. Return its parsed JSON output, or None if that is empty."""
        program = self.terms.program
        try:
            process = subprocess.run(
                [self.find_executable(), *arguments],
                cwd=self.cwd,
                env=get_git_environment() | get_environment_overrides(),
                input=b"" if body is None else json.dumps(body).encode(),
                capture_output=True,
                timeout=TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            message = f"Cannot {operation}: {program} timed out after {TIMEOUT_SECONDS} seconds."
            raise ForgeError(message, "connection") from error
        except OSError as error:
            raise ForgeError(sanitize_diagnostic(f"Cannot run {program} in {self.cwd}: {error}")) from error
        header = _RESPONSE_HEADER_PATTERN.match(process.stdout)
        output = process.stdout[header.end() if header else 0 :]
        if process.returncode:
            raise self._create_error(operation, int(header[1]) if header else None, process.stderr, output)
        try:
            return json.loads(output) if output.strip() else None
        except ValueError as error:
            raise ForgeError(f"Cannot {operation}: the output of {program} is not JSON.") from error

    def call_api(self, operation: str, method: str, endpoint: str, body: object = None) -> Any:
        # Without --include, glab omits the HTTP status for some error responses.
        arguments = ["api", endpoint, "--include", "--method", method]
        if self.host:
            arguments += ["--hostname", self.host]
        if body is not None:
            arguments += ["--header", "Content-Type: application/json", "--input", "-"]
        return self.run_command(operation, *arguments, body=body)

    def list_items(self, operation: str, endpoint: str, page_size: int = PAGE_SIZE) -> list[Any]:
        """Return the items of all pages of a REST collection."""
        items: list[Any] = []
        separator = "&" if "?" in endpoint else "?"
        for page_number in count(1):
            page = self.call_api(operation, "GET", f"{endpoint}{separator}per_page={page_size}&page={page_number}")
            if not isinstance(page, list):
                raise ForgeError(f"Cannot {operation}: the output of {self.terms.program} is not a JSON array.")
            items += page
            # GitLab can remove inaccessible items after paging, so a short page need not be the last.
            if not page or (self.forge == "github" and len(page) < page_size):
                break
        return items

    def _create_error(self, operation: str, status: int | None, stderr: bytes, response_body: bytes) -> ForgeError:
        detail = collapse_whitespace(os.fsdecode(stderr))
        if status and f"HTTP {status}" not in detail:
            detail = f"HTTP {status}: {detail}"
        causes = (cause for cause, pattern in _CAUSE_PATTERNS.items() if re.search(pattern, detail, re.IGNORECASE))
        cause: FailureCause = next(causes, "other")
        if cause == "other":
            detail = collapse_whitespace(f"{detail} {os.fsdecode(response_body)}")
        description = _CAUSE_DESCRIPTIONS[cause].format_map(self.terms._asdict())
        message = f"Cannot {operation}: {description} ({sanitize_diagnostic(detail)[:_MAX_DETAIL_LENGTH]})"
        return ForgeError(message, cause, status)


def get_environment_overrides() -> dict[str, str]:
    return _NONINTERACTIVE_ENVIRONMENT | {"PATH": _get_absolute_search_path()}


def _get_absolute_search_path() -> str:
    """A relative PATH entry would find a program in the reviewed repository."""
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))

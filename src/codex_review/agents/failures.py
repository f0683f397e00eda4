"""Classifies an agent's errors, and builds an AgentFailure with a cause and a remedy."""

import re
import time

from codex_review.agents.process import ProcessResult
from codex_review.agents.protocol import AgentFailure
from codex_review.agents.registry import get_backend
from codex_review.agents.reset_time import parse_reset_timestamp
from codex_review.debate.turns import FailureKind
from codex_review.redaction import sanitize_diagnostic
from codex_review.text import collapse_whitespace

_MAX_DETAIL_LENGTH = 400
_REDACTION_MARGIN_LENGTH = 4096
"""Extra characters that are sanitized before truncation, so that a secret at the boundary matches its pattern."""
_REVIEWER_CHANGE_REMEDY = "To change the reviewer, resume with --model, --profile, --local or --local-model."

# The CLIs do not give every error a code, so errors are classified by message. The first match wins.
_ERROR_PATTERNS: tuple[tuple[FailureKind, str], ...] = (
    ("lost", r"no rollout found|no conversation found|error resuming session"),
    ("too_old", r"unknown option '|unexpected argument '|unknown feature flag"),
    ("context", r"context window|prompt is too long|context_length_exceeded"),
    ("refused", r"content.filter|content management policy|usage polic|flagged (as|for)"),
    ("rate_limit", r"not your usage limit"),
    ("usage_limit", r"usage limit|hit your .{0,30}limit|spend(ing)? (cap|limit)|quota|credit balance|out of credits"),
    ("login", r"(token|key).{0,20}(revoked|expired)"),
    ("provider", r"\b403\b"),  # caused by a region, proxy or entitlement, although Claude Code suggests a login
    ("login", r"\b401\b|unauthorized|not logged in|/login|authenticat|(sign|log) in again|missing environment var"),
    ("provider", r"(extra usage|usage credits) (is |are )?required"),
    ("rate_limit", r"\b429\b|rate.limit"),
    (
        "server",
        r"(status|error):? 5\d\d\b|high demand|overloaded|at capacity|server.error|while processing your request",
    ),
    (
        "network",
        r"\bconnect(ion)?\b|stream closed|timed out|timeout|error sending request|transport error|malformed response",
    ),
)

# The predicate that follows the program's display name, and the default remedy.
_MESSAGE_TEMPLATES: dict[FailureKind, tuple[str, str]] = {
    "missing": ("is not installed, or not on the PATH", "Install it with `{backend.install_command}`."),
    "too_old": ("is too old", "Update it, for example with `{backend.install_command}`."),
    "login": (
        "is not authenticated",
        "Run `{backend.login_command}`, or check its API key ({backend.api_key_variable} by default).",
    ),
    "sandbox": ("cannot be sandboxed", "Run `codex-review doctor`, and update it with `{backend.install_command}`."),
    "rate_limit": ("is rate limited", "Wait a minute before retrying."),
    "usage_limit": ("has reached its usage limit", ""),
    "server": ("received a server error", "Wait until the provider has recovered."),
    "network": ("cannot connect to the model", "Check the network, the proxy settings and the provider's URL."),
    "idle": ("timed out", "Check the network, or increase --idle-timeout."),
    "context": (
        "exceeded its context window",
        "A retry starts a new conversation from a summary. If that also fails, review fewer files.",
    ),
    "lost": ("cannot resume the conversation", "A new conversation is required."),
    "oversize": ("exceeded a size limit", "Review fewer files."),
    "refused": ("was blocked by the provider's content filter", ""),
    "provider": ("reported an error", ""),
    "crashed": ("failed", "Check that `{backend.program}` works when run directly with the same model and settings."),
}


def create_failure(
    program: str,
    kind: FailureKind,
    detail: str = "",
    stderr: str = "",
    remedy: str = "",
    reset_timestamp: float | None = None,
) -> AgentFailure:
    """`detail` is untrusted text, usually the CLI's error message. A non-empty `remedy` replaces the default.

    `reset_timestamp` applies only to a rate limit or a usage limit, and defaults to the time in `detail`.
    """
    if kind not in ("rate_limit", "usage_limit"):
        reset_timestamp = None
    elif reset_timestamp is None:
        reset_timestamp = parse_reset_timestamp(detail[:_REDACTION_MARGIN_LENGTH], time.time())
    backend = get_backend(program)
    predicate, remedy_template = _MESSAGE_TEMPLATES[kind]
    detail = truncate_line(detail, _MAX_DETAIL_LENGTH).rstrip(".")
    if reset_timestamp is not None:
        remedy_template = "Wait until the limit resets: `codex-review resume --wait` retries then."
    elif kind == "usage_limit" and re.search(r"resets|try again (at|in)|regain access", detail, re.IGNORECASE):
        remedy_template = "Wait until the limit resets."
    if kind == "usage_limit":
        remedy_template = f"{remedy_template} {_REVIEWER_CHANGE_REMEDY}".lstrip()
    cause = f"{backend.display_name} {predicate}{': ' if detail else ''}{detail}."
    return AgentFailure(kind, cause, remedy or remedy_template.format(backend=backend), stderr, reset_timestamp)


def create_process_failure(program: str, result: ProcessResult) -> AgentFailure:
    """Build the failure of a process that reported no error event, from its exit status and stderr."""
    kind: FailureKind = "crashed"
    if result.exit_reason == "idle_timeout":
        detail = "the process did not respond"
    elif result.exit_code and result.exit_code < 0:
        detail = f"the process was terminated by signal {-result.exit_code}"
    elif result.exit_code != 0 and (detail := extract_error_message(result.stderr)):
        kind = classify_error(detail)
    else:
        detail = f"the process exited with code {result.exit_code} and no response"
    return create_failure(program, kind, detail, result.stderr)


def classify_error(message: str, default: FailureKind = "crashed") -> FailureKind:
    return next((kind for kind, pattern in _ERROR_PATTERNS if re.search(pattern, message, re.IGNORECASE)), default)


def extract_error_message(stderr: str) -> str:
    """Return `stderr` from the last line that starts with "error", or its last line if there is none."""
    lines = [line for line in stderr.splitlines() if "RUST_BACKTRACE" not in line]  # the last line of a Rust panic
    error_indexes = [index for index, line in enumerate(lines) if line.lower().startswith("error")]
    return " ".join(lines[error_indexes[-1] if error_indexes else -1 :])


def truncate_line(text: str, max_length: int) -> str:
    """Return the untrusted `text` as one sanitized line of at most `max_length` characters."""
    line = collapse_whitespace(sanitize_diagnostic(text[: max_length + _REDACTION_MARGIN_LENGTH]))
    return line if len(line) <= max_length else line[: max_length - 1] + "…"

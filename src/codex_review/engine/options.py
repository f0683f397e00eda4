"""The user's options for a review, before validation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from codex_review.debate.types import SIDES, FailureThreshold, Severity, Side


@dataclass(frozen=True)
class SettingsOverrides:
    """The settings from one source: the flags, the previous review or the config file. None means unset."""

    local: str | None = None
    """The local agent's program: a key of `agents.registry.BACKENDS`."""
    model: str | None = None
    effort: str | None = None
    profile: str | None = None
    local_model: str | None = None
    local_effort: str | None = None
    web: bool | None = None
    max_rounds: int | None = None
    contract_rounds: int | None = None
    idle_timeout: float | None = None
    fail_on: FailureThreshold | None = None
    jobs: int | None = None
    max_shards: int | None = None
    contracts: bool | None = None
    language: str | None = None
    run_tests: bool | None = None
    test_timeout: float | None = None
    exclude: Sequence[str] | None = None
    """Unlike the other settings, the patterns of all sources apply."""


@dataclass(frozen=True)
class ReviewOptions:
    flags: SettingsOverrides
    config: SettingsOverrides
    task: str = ""
    context: str = ""
    plan: str = ""
    plan_file: str = ""
    """The path as given on the command line. Empty for standard input."""
    plan_source: Path | None = None
    """The real path of the file that `plan` was read from, including a file redirected to standard input."""
    is_full: bool = False
    """Neither reuse nor continue an earlier review."""


@dataclass(frozen=True)
class RecheckOptions:
    previous_review_directory: Path
    cwd: Path
    force_current_checkout: bool = False
    """Skip the check that the checkout at `cwd` contains the reviewed change."""


@dataclass(frozen=True)
class FindingOption:
    path: Path
    """Absolute, or relative to the current directory."""
    line: int
    text: str
    severity: Severity = "major"


@dataclass(frozen=True)
class QuestionOption:
    finding_id: str
    text: str
    sides: tuple[Side, ...] = SIDES


@dataclass(frozen=True)
class ResumeOptions:
    rules: tuple[tuple[str, str], ...] = ()
    """Pairs of a finding or contract ID and a choice: "local", "codex", "dismiss" or "fixed"."""
    more_rounds: bool = False
    note: str | None = None
    findings: tuple[FindingOption, ...] = ()
    questions: tuple[QuestionOption, ...] = ()
    plan_verdict: Literal["approved", "rejected"] | None = None
    contracts: bool = False
    """Add contracts to a review that was started without them."""
    despite_changes: bool = False
    agent_overrides: SettingsOverrides = SettingsOverrides()
    """Only the program, models, efforts and profile are used."""
    should_wait: bool = False
    """Retry at the reset time of the failure, instead of at once."""
    idle_timeout: float | None = None

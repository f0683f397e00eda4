"""Basic types and constants of the debate. Does not import pydantic, so that the app's first frame need not load it."""

from typing import Final, Literal

Side = Literal["local", "codex"]
"""One of the two reviewers. It does not identify the program that runs the reviewer."""
Author = Literal[Side, "user"]
Severity = Literal["critical", "major", "minor", "suggestion"]
FailureThreshold = Severity | Literal["never"]
Mode = Literal["code", "plan", "recheck"]
ContractChoice = Literal[Side, "own"]
"""The text that a contract ruling selects: the drafter's draft, the judge's counter, or the user's own text."""
PendingReason = Literal["rejected_findings", "not_done", "note", "question", "answer"]
"""The reason why a side needs another turn, other than an open finding or contract."""

LOCAL: Final = "local"
CODEX: Final = "codex"
USER: Final = "user"
SIDES: tuple[Side, Side] = (LOCAL, CODEX)
AUTHORS: tuple[Author, ...] = (*SIDES, USER)

CONTRACT_DRAFTER: Final[Side] = LOCAL
CONTRACT_JUDGE: Final[Side] = CODEX
ROUND_FIRST_SIDE: Final[Side] = LOCAL
ROUND_LAST_SIDE: Final[Side] = CODEX
"""A round is one turn of each side, and either may be skipped. The turns of rounds 1 and 2 are concurrent."""
MIN_ROUND_LIMIT = 2
"""Without the cross-examination in round 2, no finding could be agreed."""

SEVERITIES: tuple[Severity, ...] = ("critical", "major", "minor", "suggestion")
"""In descending order."""
DISPLAY_NAMES: dict[str, str] = {LOCAL: "Local", CODEX: "Codex", USER: "User"}
ID_PREFIXES: dict[Author, str] = {LOCAL: "L", CODEX: "C", USER: "U"}
PLAN_ID = "PLAN"
SCRIPTED_PROGRAM = "scripted"
"""The `AgentSettings.program` of the demo's agents, which have no CLI."""

_OTHER_SIDES: dict[Side, Side] = {LOCAL: CODEX, CODEX: LOCAL}


def get_other_side(side: Side) -> Side:
    return _OTHER_SIDES[side]


def is_serious(severity: Severity | None) -> bool:
    return severity in ("critical", "major")


def is_more_severe(severity: Severity | None, reference: Severity | None) -> bool:
    """Return whether `severity` is higher than `reference`, or False if either is None."""
    return severity is not None and reference is not None and SEVERITIES.index(severity) < SEVERITIES.index(reference)


def get_max_severity(*severities: Severity) -> Severity:
    return min(severities, key=SEVERITIES.index)


def get_id_sort_key(finding_id: str) -> tuple[str, int]:
    """Return a key that sorts by prefix, then numerically: C1, C2, C10, L1. Raises ValueError for a malformed ID."""
    return finding_id[:1], int(finding_id[1:])

"""The phases of a review, and the user decisions that each phase allows. `ReviewState.phase` derives the phase."""

from enum import Enum, auto
from typing import Literal

DecisionType = Literal[
    "ruled", "contract_ruled", "ruling_undone", "noted", "finding_added", "asked",
    "continued", "concluded", "reopened", "resumed", "plan_decided",
]  # fmt: skip
"""The `type` values of `events.Decision`."""


class ReviewPhase(Enum):
    """A stop or a failed turn does not change the phase: the review resumes in the same one."""

    BLIND = auto()
    """At least one blind review is pending."""
    CROSS_EXAMINATION = auto()
    """Round 2 is in progress: both sides give their positions concurrently."""
    DEBATE = auto()
    """The sides take turns on findings and contracts."""
    PAUSED = auto()
    """A round limit was reached. The user must continue or conclude the review."""
    CONCLUDED = auto()
    """The user declined more rounds. The sides take turns only on the remaining contracts."""
    FINISHED = auto()
    """The review has a verdict."""


_ALWAYS_ALLOWED: set[DecisionType] = {"ruled", "contract_ruled", "ruling_undone", "finding_added", "asked", "resumed"}

ALLOWED_DECISIONS: dict[ReviewPhase, set[DecisionType]] = {
    ReviewPhase.BLIND: _ALWAYS_ALLOWED | {"noted"},
    ReviewPhase.CROSS_EXAMINATION: _ALWAYS_ALLOWED | {"noted"},
    ReviewPhase.DEBATE: _ALWAYS_ALLOWED | {"noted"},
    ReviewPhase.PAUSED: _ALWAYS_ALLOWED | {"noted", "continued", "concluded"},
    ReviewPhase.CONCLUDED: _ALWAYS_ALLOWED,
    ReviewPhase.FINISHED: _ALWAYS_ALLOWED | {"noted", "reopened", "plan_decided"},
}
"""`ReviewState.is_decision_allowed` adds the preconditions that do not depend on the phase."""

"""The results of running a finding's reproduction and edits. They are stored in the journal."""

from typing import Literal

from codex_review.debate.base import FrozenModel
from codex_review.debate.reply import Edit, Reproduction
from codex_review.debate.types import Side

EvidenceState = Literal["fix_verified", "reproduced", "not_reproduced", "inconclusive", "none"]


class CommandResult(FrozenModel):
    exit_code: int | None = None
    """None if the command did not run to completion."""
    output: str = ""
    """The end of stdout and stderr, redacted."""
    has_expected_output: bool = False
    """Whether the complete output contained the reproduction's `expected_output`."""
    error: str = ""
    """Why the command did not run to completion, such as a timeout."""


class Evidence(FrozenModel):
    state: EvidenceState = "none"
    reason: str = ""
    """One sentence that explains `state`."""
    author: Side | None = None
    reproduction: Reproduction | None = None
    edits: tuple[Edit, ...] = ()
    edits_diff: str = ""
    """`edits` as a unified diff against the reviewed content."""
    edits_error: str = ""
    """Why `edits` are no fix: they do not apply, change the test, leave it failing or break the control."""
    before: CommandResult | None = None
    """The test on the reviewed code."""
    after: CommandResult | None = None
    """The test with `edits` applied."""
    control_before: CommandResult | None = None
    control_after: CommandResult | None = None
    is_recorded: bool = False
    """True if the demo replayed these results because it has no sandbox."""

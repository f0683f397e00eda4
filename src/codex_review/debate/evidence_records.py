"""The tests of one finding with their results, and the selection of the finding's evidence from them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from codex_review.debate.types import Side

if TYPE_CHECKING:
    from codex_review.debate.evidence import Evidence
    from codex_review.debate.reply import Edit, Reproduction

_STATE_PRECEDENCE = ("fix_verified", "reproduced", "not_reproduced", "inconclusive", "none")
_REPRODUCED_REASON = "The test fails on the reviewed code with the expected output."


@dataclass(frozen=True)
class EvidenceRecord:
    """One reproduction with the contract's edits, or only the edits if the finding has no reproduction."""

    evidence: Evidence
    reproduction: Reproduction | None = None
    """As the agent sent it. `evidence` omits a reproduction whose files were rejected."""
    sequence_number: int = 0
    """The number of the reply that contained the reproduction."""
    result_sequence_number: int = 0
    """The number of the event with the latest result, or 0 before the first result."""
    is_pending: bool = True
    """True if a run is due. `evidence` then has only the results that do not depend on the edits."""
    is_inherited: bool = False
    """True for the stored test of a recheck, which no reply can replace."""

    @property
    def is_reproduced(self) -> bool:
        return self.evidence.state in ("fix_verified", "reproduced")


@dataclass(frozen=True)
class FindingEvidence:
    records: tuple[EvidenceRecord, ...] = ()
    """At most one record for each side, plus the inherited ones."""
    retried_sides: frozenset[Side] = frozenset()
    """The sides that have used their second attempt."""
    has_reopened_finding: bool = False

    @property
    def is_reproduced(self) -> bool:
        return any(record.is_reproduced for record in self.records)


def sort_by_precedence(records: Iterable[EvidenceRecord]) -> list[EvidenceRecord]:
    """Return `records` with the finding's evidence first.

    A test that reproduces the finding outranks one that passes or is inconclusive. A fix is verified only if no other
    reproducing test rejects its edits.
    """
    return sorted(
        records,
        key=lambda record: (
            not (record.is_reproduced and record.evidence.edits_error),
            _STATE_PRECEDENCE.index(record.evidence.state),
            -record.sequence_number,
        ),
    )


def replace_edits(record: EvidenceRecord, edits: tuple[Edit, ...]) -> EvidenceRecord:
    """Return `record` for `edits`, without any result that was obtained with different edits."""
    if record.evidence.edits == edits:
        return record
    fields: dict[str, object] = {"edits": edits, "edits_diff": "", "edits_error": ""}
    fields |= dict.fromkeys(("after", "control_before", "control_after"))
    if record.is_reproduced:
        fields |= {"state": "reproduced", "reason": _REPRODUCED_REASON}
    is_pending = bool(edits) or not record.result_sequence_number
    return replace(record, evidence=record.evidence.model_copy(update=fields), is_pending=is_pending)

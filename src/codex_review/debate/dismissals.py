"""The identity of a dismissal, and the rule that closes a new finding as a duplicate of a dismissed one."""

import hashlib
from dataclasses import replace

from codex_review.debate.findings import Finding, PositionRecord, Ruling
from codex_review.debate.state import ReviewState
from codex_review.debate.types import USER, get_other_side, is_more_severe


def get_dismissal_id(state: ReviewState, finding: Finding) -> str:
    """Return the ID that a dismissal of `finding` has in every review, whereas its finding ID varies between chains."""
    for inherited in state.start.inherited_findings:
        if inherited.dismissal_id and inherited.finding.id == finding.id:
            return inherited.dismissal_id
    return hashlib.sha256(f"{state.start.id} {finding.id}".encode()).hexdigest()[:8]


def is_dismissed_by_user(finding: Finding) -> bool:
    """False for a finding that an agent closed as a duplicate, which is not a dismissal of its own."""
    return finding.status == "dismissed" and finding.ruling is not None and finding.ruling.duplicate_of is None


def is_remembered_dismissal(finding: Finding | None) -> bool:
    """Return whether `finding` was already dismissed when the review started."""
    return bool(finding and finding.ruling and finding.ruling.sequence_number == 0 and is_dismissed_by_user(finding))


def can_close_as_duplicate(finding: Finding, dismissed: Finding, position: PositionRecord) -> bool:
    """Return whether the claim `position` may count towards closing `finding` as a duplicate of `dismissed`."""
    paths = {finding.citation.path, dismissed.citation.path} - {None}
    severities = (finding.severity, position.severity)
    return (
        not (finding.is_inherited or finding.ruling or USER in finding.raised_by)
        and get_other_side(position.side) in finding.raised_by
        and len(paths) <= 1
        and not any(is_more_severe(severity, dismissed.severity) for severity in severities)
    )


def close_as_duplicate(finding: Finding, dismissed: Finding) -> Finding:
    """Return `finding` as dismissed if, for each side that raised it, the other calls it a duplicate of `dismissed`."""
    positions = [finding.get_position(get_other_side(side)) for side in finding.raised_by if side != USER]
    if not all(position and position.duplicate_of == dismissed.id for position in positions):
        return finding
    reason = dismissed.ruling.reason if dismissed.ruling else ""
    return replace(finding, ruling=Ruling(None, reason, sequence_number=0, duplicate_of=dismissed.id))

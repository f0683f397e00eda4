"""The transitions of one finding: creation, a new position, and a merge with a duplicate."""

from dataclasses import replace

from codex_review.debate.findings import Finding, FindingRecord, FindingStatus, PositionRecord
from codex_review.debate.types import (
    AUTHORS,
    SEVERITIES,
    SIDES,
    USER,
    get_id_sort_key,
    get_max_severity,
    get_other_side,
    is_serious,
)


def create_finding(record: FindingRecord) -> Finding:
    if record.side == USER:
        return Finding(records=(record,), raised_by=(USER,), turn_sides=SIDES, unanswered_sides=SIDES)
    position = PositionRecord(
        record.side, "valid", record.severity, record.why, record.sequence_number, record.round, is_initial=True
    )
    return apply_position(Finding(records=(record,), raised_by=(record.side,)), position)


def is_repeated_position(finding: Finding, position: PositionRecord) -> bool:
    """Return whether `position` has the stance and severity of the current position of its side."""
    current = finding.get_position(position.side)
    return (
        current is not None
        and current.stance == position.stance
        and current.severity == _normalize_severity(finding, position).severity
    )


def apply_position(finding: Finding, position: PositionRecord) -> Finding:
    position = _normalize_severity(finding, position)
    is_repeated = is_repeated_position(finding, position) and not _cites_new_location(finding, position)
    finding = replace(
        _replace_position(finding, position),
        position_history=(*finding.position_history, position),
        repeated_position_count=finding.repeated_position_count + 1 if is_repeated else 0,
    )
    status = _compute_status(finding)
    unanswered_sides = tuple(side for side in finding.unanswered_sides if side != position.side)
    return replace(
        finding,
        debate_status="open" if unanswered_sides else status,
        turn_sides=unanswered_sides or ((get_other_side(position.side),) if status == "open" else ()),
        unanswered_sides=unanswered_sides,
        was_disputed=finding.was_disputed or (finding.has_all_positions and status != "agreed"),
    )


def merge_findings(duplicate: Finding, target: Finding, position: PositionRecord) -> Finding:
    """Return the finding that replaces `duplicate` and `target`. `position` declares them to be the same."""
    first, second = sorted(
        (duplicate, target), key=lambda finding: (not finding.is_inherited, get_id_sort_key(finding.id))
    )
    position_history = sorted(
        target.position_history + duplicate.position_history,
        key=lambda record: (record.round, record.duplicate_of is not None),
    )
    merged = replace(
        first,
        records=first.records + second.records,
        raised_by=tuple(author for author in AUTHORS if author in duplicate.raised_by + target.raised_by),
        thread=tuple(sorted(first.thread + second.thread, key=lambda message: message.sequence_number)),
        position_history=tuple(position_history),
        was_disputed=duplicate.was_disputed or target.was_disputed,
        ruling=duplicate.ruling or target.ruling,
        unanswered_sides=tuple(side for side in SIDES if side in duplicate.unanswered_sides + target.unanswered_sides),
        has_failing_stored_test=duplicate.has_failing_stored_test or target.has_failing_stored_test,
    )
    other_side = get_other_side(position.side)
    other_positions = [record for finding in (duplicate, target) if (record := finding.get_position(other_side))]
    if other_positions:
        merged = _replace_position(merged, min(other_positions, key=_get_merge_priority))
    target_position = target.get_position(position.side)
    if target_position and target_position.is_valid_and_serious and target_position.severity and position.severity:
        position = replace(position, severity=get_max_severity(position.severity, target_position.severity))
    merged = apply_position(merged, position)
    if merged.debate_status == "agreed" and any(record.stance != "valid" for record in other_positions):
        # `other_side` objected to one of the two findings, so it has not agreed to the merged finding.
        return replace(merged, debate_status="open", turn_sides=(other_side,), was_disputed=True)
    return merged


def _get_merge_priority(position: PositionRecord) -> tuple[bool, bool, int]:
    """Sort key for the position that a merge keeps: valid and serious, else an objection, else the most severe."""
    severity_index = SEVERITIES.index(position.severity) if position.severity else len(SEVERITIES)
    return not position.is_valid_and_serious, position.stance == "valid", severity_index


def _compute_status(finding: Finding) -> FindingStatus:
    """Return the status for the current positions, independent of the order in which they were applied."""
    positions = list(finding.positions.values())
    stances = [position.stance for position in positions]
    if stances == ["valid", "valid"] and is_serious(positions[0].severity) == is_serious(positions[1].severity):
        return "agreed"
    if finding.has_failing_stored_test:
        return "open"
    if stances == ["invalid", "invalid"]:
        return "fixed" if finding.is_inherited else "withdrawn"
    if finding.is_inherited or any(position.is_valid_and_serious for position in positions):
        return "open"
    if any(position.stance == "invalid" and finding.raised_by == (position.side,) for position in positions):
        return "withdrawn"
    return "open" if not finding.has_all_positions or is_serious(finding.severity) else "contested"


def _replace_position(finding: Finding, position: PositionRecord) -> Finding:
    return replace(finding, positions={**finding.positions, position.side: position})


def _normalize_severity(finding: Finding, position: PositionRecord) -> PositionRecord:
    """An `invalid` position has no severity. Any other position without one keeps the current severity of its side."""
    if position.stance == "invalid":
        return replace(position, severity=None)
    current = finding.get_position(position.side)
    return replace(position, severity=current.severity) if current and not position.severity else position


def _cites_new_location(finding: Finding, position: PositionRecord) -> bool:
    citations = [record.citation for record in finding.records]
    citations += [record.citation for record in finding.position_history if record.citation]
    locations = {(citation.path, citation.line) for citation in citations}
    return position.citation is not None and (position.citation.path, position.citation.line) not in locations

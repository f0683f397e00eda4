"""Applies the findings and positions of a reply."""

from dataclasses import replace

from codex_review.debate.contracts import reopen_contract
from codex_review.debate.dismissals import can_close_as_duplicate, close_as_duplicate, is_remembered_dismissal
from codex_review.debate.events import Replied
from codex_review.debate.finding_rules import apply_position, create_finding, is_repeated_position, merge_findings
from codex_review.debate.findings import Finding, FindingRecord, PositionRecord
from codex_review.debate.log import LogChange
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.reply import Position, ReportedFinding
from codex_review.debate.scope import Citation
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SIDES, Severity, get_other_side, is_more_severe, is_serious
from codex_review.text import collapse_whitespace


def apply_positions(
    state: ReviewState, event: Replied, allow_merges: bool = True
) -> tuple[ReviewState, list[LogChange]]:
    """If `allow_merges` is False, a `duplicate` position counts as `valid` and only records its `duplicate_of`."""
    reducer = _PositionReducer(state, event)
    for reported_finding in event.reply.findings:
        reducer.add_finding(reported_finding)
    for position in event.reply.positions:
        reducer.add_position(position, allow_merges)
    next_state = replace(state, findings=reducer.findings, aliases=reducer.aliases, all_contracts=reducer.contracts)
    return next_state, reducer.changes


class _PositionReducer:
    """Mutates one copy of each mapping of `state`, so that the time is linear in the size of the reply."""

    def __init__(self, state: ReviewState, event: Replied) -> None:
        self.findings = dict(state.findings)
        self.aliases = dict(state.aliases)
        self.contracts = dict(state.all_contracts)
        self.changes: list[LogChange] = []
        self._state, self._event = state, event
        self._is_blind = state.phase is ReviewPhase.BLIND
        self._previously_unresolved_ids = {
            inherited.finding.id for inherited in state.start.inherited_findings if inherited.is_unresolved
        }
        self._serious_position_ids = {
            position.id
            for position in event.reply.positions
            if position.stance in ("valid", "duplicate") and is_serious(position.severity)
        }

    def add_finding(self, reported: ReportedFinding) -> None:
        record = FindingRecord(
            id=reported.id,
            side=self._event.side,
            title=collapse_whitespace(reported.title),
            severity=reported.severity,
            why=reported.why,
            quote=reported.quote,
            citation=self._event.finding_citations.get(reported.id, Citation()),
            sequence_number=self._state.sequence_number,
            round=self._state.round,
            is_blind=self._is_blind,
        )
        self._store_finding(create_finding(record))
        self.changes.append(LogChange(record.id, f"raised as {record.severity}"))

    def add_position(self, reported: Position, allow_merge: bool) -> None:
        finding = self._get_finding(reported.id)
        position = PositionRecord(
            side=self._event.side,
            stance="valid" if reported.stance == "duplicate" else reported.stance,
            severity=reported.severity,
            reason=reported.reason,
            sequence_number=self._state.sequence_number,
            round=self._state.round,
            citation=self._event.position_citations.get(reported.id),
            quote=reported.quote,
        )
        if not position.is_valid_and_serious and self._serious_position_ids & {record.id for record in finding.records}:
            return  # the reply has a serious position on another ID of this merged finding, which takes precedence
        if reported.stance == "duplicate" and reported.duplicate_of:
            target = self._get_finding(reported.duplicate_of)
            if is_remembered_dismissal(target):
                if can_close_as_duplicate(finding, target, position):
                    self._record_dismissed_duplicate(finding, target, replace(position, duplicate_of=target.id))
                    return
            elif not allow_merge and target is not finding:
                self._record_duplicate_claim(finding, replace(position, duplicate_of=reported.duplicate_of))
                return
            elif self._can_merge(finding, target, position):
                self._merge_findings(finding, target, replace(position, duplicate_of=reported.duplicate_of))
                return
        # In the cross-examination, the other side's position may already have changed `finding.turn_sides`.
        prompt_state = self._state.cross_examination_state
        prompted_finding = prompt_state.findings.get(finding.id, finding) if prompt_state else finding
        if position.side in prompted_finding.turn_sides or not is_repeated_position(finding, position):
            self._update_finding(finding, position)

    def _record_duplicate_claim(self, finding: Finding, position: PositionRecord) -> None:
        self._store_finding(apply_position(finding, position))
        description = f"duplicate of {position.duplicate_of}, {position.severity}"
        self.changes.append(LogChange(finding.id, description, position.reason))

    def _record_dismissed_duplicate(self, finding: Finding, dismissed: Finding, position: PositionRecord) -> None:
        finding = self._store_finding(close_as_duplicate(apply_position(finding, position), dismissed))
        suffix = " → dismissed" if finding.ruling else self._format_status_suffix(finding)
        self.changes.append(LogChange(finding.id, f"duplicate of {dismissed.id}{suffix}", position.reason))

    def _update_finding(self, finding: Finding, position: PositionRecord) -> None:
        description = finding.describe_stance(position)
        if position.severity and position.stance != "invalid":
            description += f", {position.severity}"
        if not self._state.is_concluded or finding.status == "open":
            finding = self._store_finding(self._normalize_blind_order(apply_position(finding, position)))
            description += self._format_status_suffix(finding)
        elif position.is_valid_and_serious and not finding.has_serious_position(position.side):
            # No rounds remain, so the finding becomes unresolved: agreement would require more turns for a contract.
            finding = apply_position(finding, position)
            finding = replace(finding, debate_status="open", turn_sides=(get_other_side(position.side),))
            description += self._format_status_suffix(self._store_finding(finding))
        else:
            self._store_finding(replace(finding, position_history=(*finding.position_history, position)))
            description += " (only logged)"
        self.changes.append(LogChange(finding.id, description, position.reason))

    def _can_merge(self, duplicate: Finding, target: Finding, position: PositionRecord) -> bool:
        """If this returns False, `position` counts as a `valid` position on `duplicate` only."""
        if duplicate is target or self._is_blind or self._state.is_concluded:
            return False
        pairs = ((duplicate, target), (target, duplicate))
        return all(self._can_extend_rulings(ruled, added, position.severity) for ruled, added in pairs)

    def _can_extend_rulings(self, ruled: Finding, added: Finding, severity: Severity | None) -> bool:
        """Return whether the user's rulings on `ruled` and its contract may also apply to `added`, rated `severity`."""
        if ruled.ruling and (added.ruling or not ruled.ruling.severity):
            return False
        if self._has_ruled_contract(ruled) and self._has_ruled_contract(added):
            return False
        is_escalation = is_more_severe(added.severity, ruled.severity) or is_more_severe(severity, ruled.severity)
        return not (is_escalation and (ruled.ruling or self._has_ruled_contract(ruled)))

    def _has_ruled_contract(self, finding: Finding) -> bool:
        return finding.id in self.contracts and self.contracts[finding.id].ruling is not None

    def _merge_findings(self, duplicate: Finding, target: Finding, position: PositionRecord) -> None:
        merged = merge_findings(duplicate, target, position)
        contracts = [self.contracts.pop(finding.id) for finding in (target, duplicate) if finding.id in self.contracts]
        if contracts:
            merged_contract = replace(
                next((contract for contract in contracts if contract.ruling), contracts[0]),
                id=merged.id,
                judgement_count=max(contract.judgement_count for contract in contracts),
            )
            self.contracts[merged.id] = reopen_contract(merged_contract, self._state.sequence_number, self._state.round)
        del self.findings[duplicate.id], self.findings[target.id]
        self.aliases.update((record.id, merged.id) for record in merged.records[1:])
        merged = self._store_finding(merged)
        description = f"duplicate of {position.duplicate_of}, {position.severity}{self._format_status_suffix(merged)}"
        self.changes.append(LogChange(duplicate.id, description, position.reason))

    def _normalize_blind_order(self, finding: Finding) -> Finding:
        """Make an inherited `finding` independent of the order in which the two blind reviews finished."""
        if not (self._is_blind and finding.is_inherited and finding.has_all_positions):
            return finding
        return replace(
            finding,
            position_history=tuple(sorted(finding.position_history, key=lambda position: SIDES.index(position.side))),
            turn_sides=SIDES if finding.turn_sides else (),
            # A finding that was unresolved in the previous review gets the blind positions, but no further rounds.
            is_deferred=finding.id in self._previously_unresolved_ids,
        )

    def _format_status_suffix(self, finding: Finding) -> str:
        if self._is_blind or finding.ruling or (finding.status == "open" and not finding.is_disputed):
            return ""
        return " → disputed" if finding.is_disputed else f" → {finding.status}"

    def _get_finding(self, finding_id: str) -> Finding:
        return self.findings[self.aliases.get(finding_id, finding_id)]

    def _store_finding(self, finding: Finding) -> Finding:
        """Update `finding.is_deferred` for its `debate_status`, then store and return the finding."""
        is_open_and_serious = finding.debate_status == "open" and is_serious(finding.severity)
        # If both sides disagree with a stored test, they have nothing to debate, so the user decides.
        if (self._state.is_concluded and is_open_and_serious) or finding.is_fix_refuted:
            finding = replace(finding, is_deferred=True)
        elif finding.is_deferred and finding.debate_status != "open":
            finding = replace(finding, is_deferred=False)
        self.findings[finding.id] = finding
        return finding

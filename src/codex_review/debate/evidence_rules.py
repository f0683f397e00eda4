"""Determines when a side may send a reproduction, and when it gets a second attempt."""

from codex_review.debate.evidence_records import EvidenceRecord
from codex_review.debate.findings import Finding
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, Side


def accepts_reproductions(state: ReviewState) -> bool:
    """Return whether a turn in `state` may contain reproductions. If not, they are ignored."""
    is_enabled = state.start.settings.run_tests and not state.sandbox_error and not state.is_plan
    return is_enabled and state.phase not in (ReviewPhase.BLIND, ReviewPhase.CROSS_EXAMINATION)


def has_contract_ruling(state: ReviewState, finding_id: str) -> bool:
    return finding_id in state.all_contracts and state.all_contracts[finding_id].ruling is not None


def get_retry_ids(state: ReviewState, side: Side) -> list[str]:
    """Return the findings for which `side` has an unread failure and has not used its second attempt."""
    return [
        finding_id
        for finding_id, finding_evidence in state.finding_evidence.items()
        if side not in finding_evidence.retried_sides
        and (finding := state.get_finding(finding_id))
        and finding.status in ("open", "agreed")
        and not has_contract_ruling(state, finding.id)
        and any(_is_unread_failure(state, finding, record, side) for record in finding_evidence.records)
    ]


def get_retry_side(state: ReviewState) -> Side | None:
    """Return the side whose second attempt precedes the other side's turn. A side gets one such turn per round."""
    side = state.last_side
    if not get_retry_ids(state, side):
        return None
    rounds = [entry.round for entry in state.log if entry.speaker == side and not entry.is_blind]
    return side if rounds and rounds.count(rounds[-1]) == 1 else None


def _is_unread_failure(state: ReviewState, finding: Finding, record: EvidenceRecord, side: Side) -> bool:
    evidence, last_received_sequence = record.evidence, state.agent_states[side].last_received_sequence
    if record.is_pending or record.result_sequence_number <= last_received_sequence:
        return False
    if side == CONTRACT_DRAFTER and evidence.edits_error and finding.id in state.contracts:
        return True
    if evidence.author != side or record.sequence_number <= last_received_sequence:
        return False
    # A passing test is the intended result for a side that disputes the finding.
    position = finding.get_position(side)
    is_held_valid = position is not None and position.stance == "valid"
    return evidence.state == "inconclusive" or (evidence.state == "not_reproduced" and is_held_valid)

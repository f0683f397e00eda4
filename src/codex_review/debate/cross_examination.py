"""Round 2: both sides answer the same prompt state, and their positions are applied together.

The replies are applied in the order of SIDES, so the result does not depend on their arrival order.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from codex_review.debate.dismissals import is_remembered_dismissal
from codex_review.debate.events import Replied
from codex_review.debate.log import LogChange
from codex_review.debate.position_reducer import apply_positions
from codex_review.debate.reply import Position
from codex_review.debate.scheduler import get_cross_examination_sides
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SIDES, Side, get_other_side


@dataclass(frozen=True)
class _DuplicateClaim:
    side: Side
    position: Position

    @property
    def finding_ids(self) -> set[str]:
        return {self.position.id, self.position.duplicate_of or self.position.id}


def start_cross_examination(state: ReviewState) -> ReviewState:
    """Called for each turn after the blind reviews. If round 2 is due, store its sides and its prompt state."""
    if not state.is_cross_examination_due:
        return state
    sides = get_cross_examination_sides(state)
    state = replace(state, is_cross_examination_due=False, pending_cross_examination_sides=sides)
    return replace(state, cross_examination_state=state) if sides else state


def apply_concurrent_positions(
    state: ReviewState, events: Sequence[Replied]
) -> tuple[ReviewState, dict[Side, list[LogChange]]]:
    """Apply the findings and positions of `events`, which are in the order of SIDES. Merges are applied last."""
    claims = [
        _DuplicateClaim(event.side, position)
        for event in events
        for position in event.reply.positions
        if position.stance == "duplicate"
        and not is_remembered_dismissal(state.get_finding(position.duplicate_of or ""))
    ]
    rejected_claims = _find_rejected_claims(claims, events)
    merge_positions: dict[Side, list[Position]] = {side: [] for side in SIDES}
    merged_pairs: list[set[str]] = []
    for claim in claims:
        # If both sides name the same pair, the first claim merges it, and the second is an ordinary position.
        if claim not in rejected_claims and claim.finding_ids not in merged_pairs:
            merge_positions[claim.side].append(claim.position)
            merged_pairs.append(claim.finding_ids)

    changes: dict[Side, list[LogChange]] = {}
    for event in events:
        positions = tuple(position for position in event.reply.positions if position not in merge_positions[event.side])
        state, changes[event.side] = apply_positions(
            state, _replace_reply_fields(event, positions=positions), allow_merges=False
        )
    for event in events:
        merge_event = _replace_reply_fields(event, findings=(), positions=tuple(merge_positions[event.side]))
        state, merge_changes = apply_positions(state, merge_event)
        changes[event.side] += merge_changes
    for claim in rejected_claims:
        state = _reopen_findings(state, claim)
        changes[claim.side].append(LogChange(claim.position.id, f"not merged with {claim.position.duplicate_of}"))
    return state, changes


def _find_rejected_claims(claims: Sequence[_DuplicateClaim], events: Sequence[Replied]) -> list[_DuplicateClaim]:
    """Return the claims of which the other side called a finding invalid, or paired it with a different one."""
    invalid_ids = {
        event.side: {position.id for position in event.reply.positions if position.stance == "invalid"}
        for event in events
    }
    pairs = {side: [claim.finding_ids for claim in claims if claim.side == side] for side in SIDES}

    def is_contradicted(claim: _DuplicateClaim) -> bool:
        pair, other_side = claim.finding_ids, get_other_side(claim.side)
        if pair in pairs[other_side]:
            return any(pair & finding_ids for finding_ids in invalid_ids.values())
        return any(pair & finding_ids for finding_ids in (invalid_ids.get(other_side, set()), *pairs[other_side]))

    return [claim for claim in claims if len(claim.finding_ids) == 2 and is_contradicted(claim)]


def _reopen_findings(state: ReviewState, claim: _DuplicateClaim) -> ReviewState:
    """Keep both findings of the rejected `claim` open. Its author answers those that no side had to answer."""
    findings = dict(state.findings)
    for finding_id in claim.finding_ids:
        finding = findings[state.resolve_alias(finding_id)]
        is_new = finding.records[0].sequence_number == state.sequence_number
        if finding.debate_status != "open" and not is_new:
            findings[finding.id] = replace(finding, debate_status="open", turn_sides=(claim.side,))
    return replace(state, findings=findings)


def _replace_reply_fields(event: Replied, **fields: object) -> Replied:
    return event.model_copy(update={"reply": event.reply.model_copy(update=fields)})

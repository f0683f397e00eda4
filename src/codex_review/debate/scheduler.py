"""Computes the pending work of each side and the next step of the review."""

from dataclasses import dataclass

from codex_review.debate.evidence_rules import accepts_reproductions, get_retry_ids, get_retry_side
from codex_review.debate.findings import Finding
from codex_review.debate.log import LogEntry
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.shards import get_reading_sides, has_started_shard
from codex_review.debate.state import ReviewState
from codex_review.debate.types import (
    CONTRACT_DRAFTER,
    PLAN_ID,
    ROUND_FIRST_SIDE,
    ROUND_LAST_SIDE,
    SIDES,
    USER,
    PendingReason,
    Side,
    get_other_side,
    is_serious,
)


@dataclass(frozen=True)
class TurnStep:
    """Start or continue a turn of each of `sides`. Only the turns of rounds 1 and 2 run concurrently."""

    sides: tuple[Side, ...]
    is_for_reopened_shards: bool = False
    """True if the turns read the pages that the finished blind reviews left unread."""


@dataclass(frozen=True)
class EvaluationStep:
    """Run the pending reproductions and edits. Each result is an EvidenceRecorded event."""


@dataclass(frozen=True)
class PauseStep:
    """Record a Paused event: a round limit was reached."""


@dataclass(frozen=True)
class FinishStep:
    """Record a Finished event: no work is pending."""


@dataclass(frozen=True)
class WaitStep:
    """Wait for a user decision: the review is paused or finished, or a turn has failed."""


Step = TurnStep | EvaluationStep | PauseStep | FinishStep | WaitStep


@dataclass(frozen=True)
class PendingWork:
    """The items that the next reply of one side must address."""

    findings: list[Finding]
    contract_ids_to_draft: list[str]
    contract_ids: list[str]
    """For the drafter, the contracts with an objection. For the judge, the contracts with an unjudged draft."""
    has_pending_reason: bool
    has_retry: bool = False
    """True if the side has a second attempt at a reproduction or at edits."""

    @property
    def requires_debate(self) -> bool:
        """True if the side needs a turn for something other than contracts."""
        return self.has_pending_reason or any(finding.requires_debate for finding in self.findings)

    @property
    def requires_turn(self) -> bool:
        return self.requires_debate or self.has_retry or bool(self.contract_ids_to_draft or self.contract_ids)


def get_next_step(state: ReviewState) -> Step:
    # Runs and turns never overlap, because a reply can merge findings.
    if state.pending_test_ids and not any(map(state.get_turns, SIDES)):
        return WaitStep() if state.failures else EvaluationStep()
    if state.phase is ReviewPhase.BLIND:
        return TurnStep(sides) if (sides := get_reading_sides(state)) else WaitStep()
    # Reopened shards and debate turns never overlap, because both allocate finding IDs.
    if has_started_shard(state):
        return TurnStep(sides, is_for_reopened_shards=True) if (sides := get_reading_sides(state)) else WaitStep()
    if cross_examination_sides := get_cross_examination_sides(state):
        sides = tuple(side for side in cross_examination_sides if side not in state.failures)
        return TurnStep(sides) if sides else WaitStep()
    if state.phase is ReviewPhase.PAUSED or state.failures:
        return WaitStep()
    if started_sides := tuple(side for side in SIDES if state.agent_states[side].turn):
        return TurnStep(started_sides)
    if retry_side := get_retry_side(state):
        return TurnStep((retry_side,))
    if answering_side := next((side for side in SIDES if _has_pending_question(state, side)), None):
        return TurnStep((answering_side,))
    work_by_side = {side: get_pending_work(state, side) for side in (get_other_side(state.last_side), state.last_side)}
    next_side = next((side for side, work in work_by_side.items() if work.requires_turn), None)
    if next_side is None:
        if sides := get_reading_sides(state):
            return TurnStep(sides, is_for_reopened_shards=True)
        if state.contracts_at_round_limit:
            return PauseStep()
        return WaitStep() if state.phase is ReviewPhase.FINISHED else FinishStep()
    if starts_new_round(state, next_side) and not state.is_concluded:
        # Above the limit, contract turns pause too. Otherwise a new finding in every judgement would loop forever.
        remaining_round_count = state.round_limit - len(state.finding_rounds)
        requires_debate = any(work.requires_debate for work in work_by_side.values())
        if remaining_round_count < 0 or (remaining_round_count == 0 and requires_debate):
            return PauseStep()
    return TurnStep((next_side,))


def get_cross_examination_sides(state: ReviewState) -> tuple[Side, ...]:
    """Return the sides that must still reply in round 2. A side without work is skipped."""
    if state.is_cross_examination_due and state.phase is ReviewPhase.DEBATE:
        return tuple(side for side in SIDES if get_pending_work(state, side).requires_debate)
    return state.pending_cross_examination_sides


def get_pending_work(state: ReviewState, side: Side) -> PendingWork:
    findings = [finding for finding in state.findings_by_severity if side in finding.pending_sides]
    if state.phase is ReviewPhase.BLIND:
        findings = [finding for finding in findings if finding.is_inherited and side in state.pending_blind_sides]
        return PendingWork(findings, contract_ids_to_draft=[], contract_ids=[], has_pending_reason=False)
    has_pending_reason = not state.is_concluded and _get_pending_reason(state, side) is not None
    has_retry = bool(get_retry_ids(state, side))
    if get_questioned_findings(state, side):
        return PendingWork([], [], [], has_pending_reason, has_retry)
    if not accepts_contracts(state):
        return PendingWork(findings, [], [], has_pending_reason, has_retry)
    return PendingWork(
        findings=findings,
        contract_ids_to_draft=_get_contract_ids_to_draft(state) if side == CONTRACT_DRAFTER else [],
        contract_ids=[
            contract.id
            for contract in state.contracts.values()
            if contract.pending_side == side and not state.is_contract_blocked(contract)
        ],
        has_pending_reason=has_pending_reason,
        has_retry=has_retry,
    )


def get_questioned_findings(state: ReviewState, side: Side) -> list[Finding]:
    """Return the findings on which a turn of `side` in `state` must answer the user.

    If there are any, the turn is an answer turn: it belongs to no round, and requires no position or contract.
    Questions wait until the blind reviews and the cross-examination have ended.
    """
    if state.pending_blind_sides or state.is_cross_examination_due or state.pending_cross_examination_sides:
        return []
    return [finding for finding in state.findings_by_severity if finding.thread and finding.get_pending_questions(side)]


def accepts_contracts(state: ReviewState) -> bool:
    """Return whether a turn in `state` may contain drafts and judgements. If not, they are ignored."""
    return state.start.settings.contracts and state.phase not in (ReviewPhase.BLIND, ReviewPhase.CROSS_EXAMINATION)


def get_requested_contract_ids(state: ReviewState, side: Side) -> list[str]:
    """Return the IDs that a prompt asks `side` to draft or judge. Its positions can make some of them unnecessary."""
    if not accepts_contracts(state) or get_questioned_findings(state, side):
        return []
    work = get_pending_work(state, side)
    if side != CONTRACT_DRAFTER:
        # A newly agreed finding reopens PLAN, so a reply with positions must also judge it.
        return [
            contract.id
            for contract in state.contracts.values()
            if contract.pending_side == side or (contract.id == PLAN_ID and contract.is_settled and work.findings)
        ]
    if not state.is_plan:
        return work.contract_ids_to_draft + work.contract_ids
    if not state.plan_steps:
        return [PLAN_ID]
    return list(state.plan_steps) if work.contract_ids else []  # a plan is always sent whole


def get_requested_reproduction_ids(state: ReviewState, side: Side) -> list[str]:
    """Return the unreproduced findings for which a prompt asks `side` for a test. A reply may omit any of them."""
    if not accepts_reproductions(state):
        return []
    work = get_pending_work(state, side)
    disputed_ids = [finding.id for finding in work.findings if finding.is_disputed and is_serious(finding.severity)]
    tested_ids = {
        finding_id
        for finding_id, entry in state.finding_evidence.items()
        for record in entry.records
        if record.reproduction and record.evidence.author == side and not record.is_inherited
    }
    untested_ids = [item for item in (*work.contract_ids_to_draft, *disputed_ids) if item not in tested_ids]
    reproduced_ids = {finding_id for finding_id, entry in state.finding_evidence.items() if entry.is_reproduced}
    return [item for item in dict.fromkeys((*untested_ids, *get_retry_ids(state, side))) if item not in reproduced_ids]


def get_pending_reasons(state: ReviewState) -> dict[Side, PendingReason]:
    """Return the sides that need another turn even if no finding or contract is open."""
    return {side: reason for side in SIDES if (reason := _get_pending_reason(state, side))}


def get_unread_entries(state: ReviewState, side: Side) -> list[LogEntry]:
    """Return the log entries of the other authors since the prompt of the last accepted reply of `side`."""
    last_received_sequence = state.agent_states[side].last_received_sequence
    return [entry for entry in state.log if entry.speaker != side and entry.sequence_number > last_received_sequence]


def get_unread_question_ids(state: ReviewState, side: Side) -> list[str]:
    return [question_id for entry in get_unread_entries(state, side) for question_id in entry.questions_by_id]


def requires_contract(finding: Finding) -> bool:
    if finding.ruling:
        return is_serious(finding.ruling.severity)
    return finding.status in ("open", "agreed") and finding.has_serious_position(CONTRACT_DRAFTER)


def starts_new_round(state: ReviewState, side: Side) -> bool:
    """Return whether a turn of `side` would be the first of a new round."""
    if state.phase is ReviewPhase.BLIND or side == get_retry_side(state) or get_questioned_findings(state, side):
        return False
    return side == ROUND_FIRST_SIDE or state.last_side == ROUND_LAST_SIDE


def _has_pending_question(state: ReviewState, side: Side) -> bool:
    return any(finding.thread and finding.get_pending_questions(side) for finding in state.findings.values())


def _get_contract_ids_to_draft(state: ReviewState) -> list[str]:
    if state.is_plan:
        return [] if state.plan_steps or state.debated_findings else [PLAN_ID]
    return [
        finding.id
        for finding in state.findings_by_severity
        if finding.id not in state.all_contracts and requires_contract(finding)
    ]


def _get_pending_reason(state: ReviewState, side: Side) -> PendingReason | None:
    last_entry = next((entry for entry in reversed(state.log) if entry.speaker == side), None)
    unread_entries = get_unread_entries(state, side)
    conditions: dict[PendingReason, bool] = {
        "rejected_findings": bool(state.agent_states[side].rejected_findings),
        "not_done": last_entry is not None and not last_entry.is_done,
        "note": any(entry.speaker == USER and entry.message for entry in unread_entries),
        "question": any(entry.questions for entry in unread_entries),
        "answer": any(entry.is_answer for entry in unread_entries),
    }
    return next((reason for reason, is_met in conditions.items() if is_met), None)

"""Applies reproductions and their results, and keeps the evidence consistent with the findings and contracts."""

from dataclasses import replace

from codex_review.debate.contract_reducer import accepts_draft
from codex_review.debate.contracts import reopen_contract
from codex_review.debate.events import EvidenceRecorded, Replied
from codex_review.debate.evidence import Evidence
from codex_review.debate.evidence_records import EvidenceRecord, FindingEvidence, replace_edits, sort_by_precedence
from codex_review.debate.evidence_rules import accepts_reproductions, get_retry_ids, has_contract_ruling
from codex_review.debate.findings import Finding
from codex_review.debate.log import LogChange
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.reply import Edit, Reproduction
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, SIDES, Side


def create_pending_record(author: Side, reproduction: Reproduction, sequence_number: int) -> EvidenceRecord:
    return EvidenceRecord(Evidence(reason="The test has not run yet.", author=author), reproduction, sequence_number)


def apply_reproductions(
    state: ReviewState, event: Replied, prompt_state: ReviewState
) -> tuple[ReviewState, list[LogChange]]:
    """`state` has the positions and drafts of `event`. A reproduction replaces the earlier one of its side."""
    side, state = event.side, synchronize_evidence(state)
    entries, contracts, changes = dict(state.finding_evidence), dict(state.all_contracts), []
    retry_ids = set(map(state.resolve_alias, get_retry_ids(prompt_state, side)))
    for finding_id in retry_ids:
        entries[finding_id] = replace(entries[finding_id], retried_sides=entries[finding_id].retried_sides | {side})
    disputed_ids = {
        state.resolve_alias(finding.id)
        for source_state in (prompt_state, state)
        for finding in source_state.debated_findings
    }
    for reproduction in event.reply.reproductions if accepts_reproductions(prompt_state) else ():
        finding_id = state.resolve_alias(reproduction.id)
        is_part_of_draft = side == CONTRACT_DRAFTER and finding_id in contracts and accepts_draft(state, finding_id)
        if not (is_part_of_draft or finding_id in disputed_ids or finding_id in retry_ids):
            continue
        entry = entries.get(finding_id, FindingEvidence())
        new_record = create_pending_record(
            side, reproduction.model_copy(update={"id": finding_id}), state.sequence_number
        )
        if any(record.reproduction == new_record.reproduction for record in entry.records):
            continue
        kept_records = [record for record in entry.records if record.is_inherited or record.evidence.author != side]
        entries[finding_id] = replace(entry, records=(*kept_records, new_record))
        if is_part_of_draft:  # the test is part of the contract, so an approval does not cover a different one
            contracts[finding_id] = reopen_contract(contracts[finding_id], state.sequence_number, state.round)
        changes.append(LogChange(finding_id, "test sent"))
    return replace(state, finding_evidence=entries, all_contracts=contracts), changes


def apply_evidence(state: ReviewState, event: EvidenceRecorded) -> ReviewState:
    """The result is ignored if a user decision during the run removed its pending record."""
    state = replace(state, sandbox_error=state.sandbox_error or event.sandbox_error)
    entry = state.finding_evidence.get(event.id, FindingEvidence())
    record = next((item for item in entry.records if item.is_pending and item.reproduction == event.reproduction), None)
    if record is None:
        return state
    result = replace(record, evidence=event.evidence, result_sequence_number=state.sequence_number, is_pending=False)
    entry = replace(entry, records=tuple(result if item is record else item for item in entry.records))
    finding = state.findings[event.id]
    is_first_pass = event.evidence.state == "not_reproduced" and not record.result_sequence_number
    if state.phase is ReviewPhase.BLIND:  # only the stored tests of a recheck run in this phase
        finding = replace(finding, has_failing_stored_test=result.is_reproduced)
        state = replace(state, stored_test_results={**state.stored_test_results, event.id: event.evidence})
    elif is_first_pass and _can_reopen(state, finding, entry):
        finding = replace(finding, debate_status="open", turn_sides=SIDES, unanswered_sides=SIDES)
        entry = replace(entry, has_reopened_finding=True)
    return replace(
        state,
        findings={**state.findings, finding.id: finding},
        finding_evidence={**state.finding_evidence, finding.id: entry},
    )


def synchronize_evidence(state: ReviewState) -> ReviewState:
    """Move the records of merged findings, give every record the current edits, and derive `state.evidence`."""
    edits_by_id = _get_current_edits(state)
    if not (edits_by_id or state.finding_evidence):
        return state
    groups: dict[str, list[FindingEvidence]] = {}
    for finding_id in dict.fromkeys((*state.finding_evidence, *edits_by_id)):
        entry = state.finding_evidence.get(finding_id, FindingEvidence())
        groups.setdefault(state.resolve_alias(finding_id), []).append(entry)
    entries = {key: _merge_entries(group, edits_by_id.get(key, ())) for key, group in groups.items()}
    evidence = {key: entry.records[0].evidence for key, entry in entries.items() if entry.records}
    return replace(state, finding_evidence=entries, evidence=evidence)


def _can_reopen(state: ReviewState, finding: Finding, entry: FindingEvidence) -> bool:
    is_final = bool(finding.ruling) or has_contract_ruling(state, finding.id) or state.is_concluded
    if is_final or entry.has_reopened_finding or entry.is_reproduced:
        return False
    return finding.status == "agreed" and replace(finding, debate_status="open").requires_debate


def _get_current_edits(state: ReviewState) -> dict[str, tuple[Edit, ...]]:
    """Omits the inherited drafts of a recheck, whose edits refer to the code of the previous review."""
    if state.is_plan:
        return {}
    inherited_drafts = [inherited.contract for inherited in state.start.inherited_findings]
    return {
        contract.id: contract.draft.edits
        for contract in state.all_contracts.values()
        if contract.draft.edits and contract.draft not in inherited_drafts
    }


def _merge_entries(entries: list[FindingEvidence], edits: tuple[Edit, ...]) -> FindingEvidence:
    """Return one entry with each side's best record and all inherited records, in order of precedence."""
    all_records = sort_by_precedence(replace_edits(record, edits) for entry in entries for record in entry.records)
    records_by_source: dict[Side | Reproduction | None, EvidenceRecord] = {}
    for record in all_records:
        if reproduction := record.reproduction:
            records_by_source.setdefault(reproduction if record.is_inherited else record.evidence.author, record)
    records = list(records_by_source.values())
    if edits and not records:
        records = all_records[:1] or [EvidenceRecord(Evidence(author=CONTRACT_DRAFTER, edits=edits))]
    return FindingEvidence(
        records=tuple(records),
        retried_sides=frozenset(side for entry in entries for side in entry.retried_sides),
        has_reopened_finding=any(entry.has_reopened_finding for entry in entries),
    )

"""Copies findings and their contracts from a previous review into a recheck."""

from dataclasses import replace

from codex_review.debate.contracts import Contract, ContractRuling, ContractVersion
from codex_review.debate.dismissals import get_dismissal_id, is_dismissed_by_user
from codex_review.debate.events import InheritedFinding
from codex_review.debate.evidence_records import FindingEvidence
from codex_review.debate.evidence_reducer import create_pending_record, synchronize_evidence
from codex_review.debate.findings import Finding, FindingRecord, Ruling
from codex_review.debate.reply import Draft, Judgement, ReportedFinding, Reproduction
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, ID_PREFIXES, SIDES, Side


def get_inherited_findings(previous_state: ReviewState) -> list[InheritedFinding]:
    """Return the agreed, unresolved and dismissed findings of `previous_state`, with their settled contracts."""
    contracts = {contract.id: contract for contract in previous_state.settled_contracts}
    return [
        export_finding(previous_state, finding, contracts.get(finding.id))
        for finding in previous_state.get_findings_by_status("agreed", "unresolved", "dismissed")
        if finding.status != "dismissed" or is_dismissed_by_user(finding)
    ]


def add_inherited_findings(state: ReviewState) -> ReviewState:
    """Return `state` with the findings, contracts and tests in `state.start.inherited_findings`."""
    inherited_findings, judgement_limit = state.start.inherited_findings, state.start.settings.contract_rounds
    findings = {inherited.finding.id: _import_finding(inherited) for inherited in inherited_findings}
    contracts = {
        inherited.finding.id: _import_contract(inherited, inherited.contract, judgement_limit)
        for inherited in inherited_findings
        if inherited.contract
    }
    finding_evidence = {
        inherited.finding.id: _import_reproduction(inherited, inherited.reproduction)
        for inherited in inherited_findings
        if inherited.reproduction and inherited.dismissal_reason is None and state.start.settings.run_tests
    }
    state = replace(state, findings=findings, all_contracts=contracts, finding_evidence=finding_evidence)
    return synchronize_evidence(state)


def _find_stored_test(state: ReviewState, finding: Finding) -> tuple[Reproduction | None, Side | None]:
    """Return the test that reproduced `finding` in `state`, or else the one that `state` inherited, and its author."""
    entry = state.finding_evidence.get(finding.id)
    if entry and entry.is_reproduced:
        evidence = entry.records[0].evidence
        return evidence.reproduction, evidence.author
    for inherited in state.start.inherited_findings:
        if inherited.reproduction and finding.has_record(inherited.finding.id):
            return inherited.reproduction, inherited.reproduction_author
    return None, None


def _import_reproduction(inherited: InheritedFinding, reproduction: Reproduction) -> FindingEvidence:
    record = create_pending_record(inherited.reproduction_author or CONTRACT_DRAFTER, reproduction, sequence_number=0)
    return FindingEvidence((replace(record, is_inherited=True),))


def export_finding(state: ReviewState, finding: Finding, contract: Contract | None) -> InheritedFinding:
    reproduction, reproduction_author = _find_stored_test(state, finding)
    return InheritedFinding(
        finding=ReportedFinding(
            id=finding.id,
            title=finding.title,
            severity=finding.severity,
            why=finding.why,
            path=finding.citation.path,
            line=finding.citation.line,
            quote=finding.cited_record.quote,
        ),
        raised_by=finding.raised_by,
        citation=finding.citation,
        contract=contract.draft if contract else None,
        is_contract_ruled=bool(contract and contract.ruling),
        is_unresolved=finding.status == "unresolved",
        dismissal_reason=finding.ruling.reason if finding.ruling and finding.status == "dismissed" else None,
        dismissal_id=get_dismissal_id(state, finding) if finding.status == "dismissed" else None,
        reproduction=reproduction and reproduction.model_copy(update={"id": finding.id}),
        reproduction_author=reproduction_author,
    )


def _import_finding(inherited: InheritedFinding) -> Finding:
    reported = inherited.finding
    record = FindingRecord(
        id=reported.id,
        side=next((author for author, prefix in ID_PREFIXES.items() if reported.id.startswith(prefix)), SIDES[0]),
        title=reported.title,
        severity=reported.severity,
        why=reported.why,
        quote=reported.quote,
        citation=inherited.citation,
        sequence_number=0,
        round=0,
        is_blind=False,
    )
    ruling = None if inherited.dismissal_reason is None else Ruling(None, inherited.dismissal_reason, sequence_number=0)
    return Finding(records=(record,), raised_by=inherited.raised_by, turn_sides=SIDES, is_inherited=True, ruling=ruling)


def _import_contract(inherited: InheritedFinding, draft: Draft, judgement_limit: int) -> Contract:
    judgement = None if inherited.is_contract_ruled else Judgement(id=draft.id, stance="agree", reason="")
    ruling = ContractRuling("own", draft, sequence_number=0) if inherited.is_contract_ruled else None
    version = ContractVersion(draft, sequence_number=0, round=0, judgement=judgement)
    return Contract(inherited.finding.id, (version,), judgement_limit, ruling=ruling)

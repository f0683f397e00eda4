"""Renders the JSON report. Its keys are a public interface, documented in docs/automation.md."""

import json
from typing import Any

from codex_review.debate.attention import get_downgraded_findings, get_remaining_work, get_unanswered_questions
from codex_review.debate.continuity import get_continuity, is_continued_review
from codex_review.debate.contracts import Contract
from codex_review.debate.findings import Finding, FindingRecord, PositionRecord
from codex_review.debate.log import LogEntry
from codex_review.debate.reply import Judgement
from codex_review.debate.scope import Citation, Scope
from codex_review.debate.settings import AgentSettings
from codex_review.debate.state import ReviewState
from codex_review.debate.turns import Failure
from codex_review.debate.types import SIDES, Side
from codex_review.debate.verdict import format_outcome
from codex_review.report.attention import format_headline
from codex_review.report.coverage import encode_coverage
from codex_review.report.evidence import encode_evidence, get_agreement_label, resolve_evidence
from codex_review.report.reviewers import encode_assignments

FORMAT_VERSION = 1
JsonObject = dict[str, Any]


def render_json_report(state: ReviewState) -> str:
    start = state.start
    report = {
        "format": FORMAT_VERSION,
        "id": start.id,
        "mode": start.mode,
        "outcome": state.outcome,
        "summary": format_outcome(state),
        "headline": format_headline(state),
        "attention": _encode_attention(state),
        "rounds": {"findings": len(state.finding_rounds), "contracts": len(state.contract_rounds)},
        "scope": _encode_scope(start.scope),
        "coverage": encode_coverage(state),
        "settings": {
            "contracts": start.settings.contracts,
            "jobs": start.settings.jobs,
            "language": start.settings.language,
            "run_tests": start.settings.run_tests,
        },
        "task": start.task or None,
        "recheck_of": start.previous_review_id if start.mode == "recheck" else None,
        "previous_review": start.previous_review_id,
        "plan": {"original": start.plan, "verdict": state.plan_verdict} if state.is_plan else None,
        "agents": {
            side: _encode_agent(start.settings.get_agent_settings(side), state.agent_states[side].model)
            | {"history": encode_assignments(state, side)}
            for side in SIDES
        },
        "usage": {
            side: {"calls": agent_state.call_count, "tokens": agent_state.token_count, "cost": agent_state.cost}
            for side, agent_state in state.agent_states.items()
        },
        "failures": [_encode_failure(side, failure) for side, failure in state.failures.items()],
        "notices": state.notices,
        "changed_files": state.changed_files,
        "findings": [_encode_finding(state, finding) for finding in state.findings_by_severity],
        "contracts": [
            _encode_contract(contract, state.is_contract_blocked(contract)) for contract in state.contracts.values()
        ],
        "log": list(map(_encode_log_entry, state.log)),
    }
    return json.dumps(report, ensure_ascii=False, indent=2) + "\n"


def encode_thread(finding: Finding) -> list[JsonObject]:
    return [
        {"author": message.author, "text": message.text, "round": message.round, "recipients": message.recipients}
        for message in finding.thread
    ]


def _encode_attention(state: ReviewState) -> JsonObject:
    remaining_work = get_remaining_work(state)
    return {
        "work_remains": bool(remaining_work),
        "serious_to_fix": remaining_work.fix_count,
        "downgraded": [
            {
                "id": item.finding.id,
                "previous_severity": item.previous_severity,
                "severity": item.finding.severity,
                "status": item.finding.status,
                "citation": item.finding.citation.state,
                "reasons": item.reasons,
            }
            for item in get_downgraded_findings(state)
        ],
        "unanswered_questions": [
            {"side": question.side, "text": question.text, "round": question.round}
            for question in get_unanswered_questions(state)
        ],
    }


def _encode_scope(scope: Scope) -> JsonObject:
    return {
        "kind": scope.kind,
        "label": scope.label,
        "root": scope.root,
        "workdir": scope.working_directory,
        "base": scope.base,
        "head": scope.head,
        "branch": scope.branch,
        "pull_request": scope.pull_request_number,
        "forge": scope.forge,
        "files": scope.files,
        "hidden": scope.hidden_files,
        "left_out": scope.excluded_files,
        "exposed": scope.exposed_paths,
        "unreviewed_commits": scope.unreviewed_commits,
    }


def _encode_agent(settings: AgentSettings, reported_model: str | None) -> JsonObject:
    return {
        "program": settings.program,
        "model": settings.model,
        "reported_model": reported_model,
        "effort": settings.effort,
        "profile": settings.profile,
        "web": settings.web,
    }


def _encode_failure(side: Side, failure: Failure) -> JsonObject:
    return {
        "side": side,
        "kind": failure.kind,
        "cause": failure.cause,
        "remedy": failure.remedy,
        "stderr": failure.stderr,
        "resets_at": failure.reset_timestamp,
    }


def _encode_judgement(judgement: Judgement) -> JsonObject:
    return {"stance": judgement.stance, "reason": judgement.reason, "sketch": judgement.sketch}


def _encode_finding(state: ReviewState, finding: Finding) -> JsonObject:
    return {
        "id": finding.id,
        "title": finding.title,
        "severity": finding.severity,
        "status": finding.status,
        **_encode_location(finding.citation, finding.cited_record.quote),
        "why": finding.why,
        "raised_by": finding.raised_by,
        "agreement": get_agreement_label(finding),
        "evidence": encode_evidence(resolve_evidence(state, finding)),
        "new": not finding.is_inherited if is_continued_review(state) else None,
        "continuity": get_continuity(state, finding),
        "duplicate_of": finding.ruling and finding.ruling.duplicate_of,
        "ruling": finding.ruling and {"severity": finding.ruling.severity, "reason": finding.ruling.reason},
        "thread": encode_thread(finding),
        "unanswered_by": finding.unanswered_recipients,
        "merged": list(map(_encode_finding_record, finding.records[1:])),
        "positions": {
            side: _encode_position(position) if (position := finding.get_position(side)) else None for side in SIDES
        },
    }


def _encode_finding_record(record: FindingRecord) -> JsonObject:
    location = _encode_location(record.citation, record.quote)
    return {"id": record.id, "title": record.title, "severity": record.severity, **location, "why": record.why}


def _encode_position(position: PositionRecord) -> JsonObject:
    return {
        "stance": position.stance,
        "severity": position.severity,
        "reason": position.reason,
        "round": position.round,
        **_encode_location(position.citation or Citation(), position.quote),
    }


def _encode_location(citation: Citation, quote: str | None) -> JsonObject:
    return {
        "path": citation.path,
        "line": citation.line,
        "quote": quote,
        "citation": citation.state,
        "citation_note": citation.note or None,
    }


def _encode_contract(contract: Contract, is_blocked: bool) -> JsonObject:
    draft = contract.draft
    return {
        "id": contract.id,
        "title": draft.title,
        "files": draft.files,
        "approach": draft.approach,
        "decisions": draft.decisions,
        "sketch": draft.sketch,
        "edits": [{"path": edit.path, "old": edit.old, "new": edit.new} for edit in draft.edits],
        "edge_cases": draft.edge_cases,
        "test": draft.test,
        "status": "open" if is_blocked else contract.status,
        "ruled_for": contract.ruling and contract.ruling.choice,
        "judgement": contract.judgement and _encode_judgement(contract.judgement),
        "judgements": contract.judgement_count,
    }


def _encode_log_entry(entry: LogEntry) -> JsonObject:
    return {
        "round": entry.round,
        "speaker": entry.speaker,
        "blind": entry.is_blind,
        "message": entry.message,
        "questions": entry.questions,
        "changes": [{"id": change.id, "what": change.description, "reason": change.reason} for change in entry.changes],
    }

"""Serializes the part of the debate that one side has not received, as JSON Lines."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from codex_review.debate.contracts import Contract
from codex_review.debate.findings import Finding, FindingRecord, PositionRecord
from codex_review.debate.log import LogEntry
from codex_review.debate.scheduler import get_questioned_findings
from codex_review.debate.scope import Citation
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CODEX, CONTRACT_DRAFTER, CONTRACT_JUDGE, LOCAL, USER, Author, Side

JsonObject = dict[str, Any]


@dataclass(frozen=True)
class PromptUpdate:
    state: ReviewState
    side: Side
    include_full_history: bool
    """True for a new conversation, which needs the whole debate, including its own side's replies."""

    def format_agent_records(self) -> str:
        state = self.state
        messages = [self._encode_message(entry) for entry in state.log if entry.speaker != USER]
        findings = [self._encode_finding(finding) for finding in state.findings_by_severity]
        contracts_by_id = state.contracts if state.is_plan else state.all_contracts
        contracts = [record for contract in contracts_by_id.values() if (record := self._encode_contract(contract))]
        if contracts and state.is_plan and (self.side == CONTRACT_JUDGE or self.include_full_history):
            contracts.insert(0, {"plan_order": state.plan_steps})
        return _format_json_lines(*messages, *findings, *contracts)

    def format_own_findings(self) -> str:
        """Return the findings of this side's shards and follow-ups, unless the full history includes them."""
        unsent_ids = () if self.include_full_history else set(self.state.agent_states[self.side].unsent_finding_ids)
        records = [record for finding in self.state.findings.values() for record in finding.records]
        return _format_json_lines(
            *({"finding": item.id, **self._encode_finding_record(item)} for item in records if item.id in unsent_ids)
        )

    def format_user_records(self) -> str:
        return _format_json_lines(*self._encode_user_entries())

    def format_pending_questions(self) -> str:
        """Return the user's questions that this turn must answer."""
        return _format_json_lines(
            *(
                {"finding": finding.id, "title": finding.title, "status": finding.status, "question": question.text}
                for finding in get_questioned_findings(self.state, self.side)
                for question in finding.get_pending_questions(self.side)
            )
        )

    def _should_include(self, author: Author, sequence_number: int) -> bool:
        last_received_sequence = self.state.agent_states[self.side].last_received_sequence
        is_unread = author != self.side and sequence_number > last_received_sequence
        return sequence_number > 0 and (self.include_full_history or is_unread)

    def _get_author_label(self, author: Author) -> str | None:
        if author == USER:
            return "the user"
        if not self.include_full_history:
            return None
        return "you" if author == self.side else "the other reviewer"

    def _encode_user_entries(self) -> Iterator[JsonObject]:
        for entry in self.state.log:
            if entry.speaker == USER and self._should_include(USER, entry.sequence_number):
                yield _omit_empty_fields(note=entry.message)
                for change in entry.changes:
                    if change.id and not entry.is_finding_or_question:
                        yield _omit_empty_fields(id=change.id, ruling=change.description, words=change.reason)

    def _encode_message(self, entry: LogEntry) -> JsonObject:
        # Codex receives the local agent's blind review without its message, and judges only the findings.
        is_private = entry.is_blind and entry.speaker == LOCAL and self.side == CODEX
        fields = _omit_empty_fields(message="" if is_private else entry.message, questions=entry.questions_by_id)
        if not fields or not self._should_include(entry.speaker, entry.sequence_number):
            return {}
        return _omit_empty_fields(by=self._get_author_label(entry.speaker), **fields)

    def _encode_finding(self, finding: Finding) -> JsonObject:
        records = [
            self._encode_finding_record(record)
            for record in finding.records
            if self._should_include(record.side, record.sequence_number)
        ]
        positions = [
            self._encode_position(position)
            for position in finding.position_history
            if not position.is_initial and self._should_include(position.side, position.sequence_number)
        ]
        thread = [
            _omit_empty_fields(by=self._get_author_label(message.author), text=message.text)
            for message in finding.thread
            if self._should_include(message.author, message.sequence_number)
        ]
        if not (records or positions or thread):
            return {}
        return _omit_empty_fields(
            finding=finding.id,
            merged_with=[record.id for record in finding.records[1:]],
            raised=records,
            positions=positions,
            thread=thread,
            status="disputed" if finding.is_disputed else finding.status,
        )

    def _encode_finding_record(self, record: FindingRecord) -> JsonObject:
        return _omit_empty_fields(
            by=self._get_author_label(record.side),
            title=record.title,
            severity=record.severity,
            **_encode_citation(record.citation, record.quote),
            why=record.why,
        )

    def _encode_position(self, position: PositionRecord) -> JsonObject:
        return _omit_empty_fields(
            by=self._get_author_label(position.side),
            stance="duplicate" if position.duplicate_of else position.stance,
            duplicate_of=position.duplicate_of,
            severity=position.severity,
            reason=position.reason,
            **_encode_citation(position.citation, position.quote),
        )

    def _encode_contract(self, contract: Contract) -> JsonObject:
        *previous_versions, latest_version = contract.versions
        fields: JsonObject = {}
        if self._should_include(CONTRACT_DRAFTER, latest_version.sequence_number):
            received_drafts = [
                version.draft
                for version in previous_versions
                if not self._should_include(CONTRACT_DRAFTER, version.sequence_number)
            ]
            is_unchanged = received_drafts[-1:] == [latest_version.draft]
            fields["draft"] = "unchanged" if is_unchanged else latest_version.draft.model_dump(exclude={"id"})
        judged_version = next((version for version in reversed(contract.versions) if version.judgement), None)
        if (
            judged_version
            and judged_version.judgement
            and self._should_include(CONTRACT_JUDGE, judged_version.judgement_sequence_number)
        ):
            key = "judgement" if judged_version is latest_version else "judgement_of_an_earlier_draft"
            fields[key] = judged_version.judgement.model_dump(exclude={"id"}, exclude_none=True)
        status = "frozen: the user will decide" if contract.is_at_round_limit else contract.status
        return {"contract": contract.id, **fields, "status": status} if fields else {}


def _encode_citation(citation: Citation | None, quote: str | None) -> JsonObject:
    if citation is None or citation.state == "none":
        return {}
    check_result = ": ".join(filter(None, (citation.state, citation.note)))
    return {"path": citation.path, "line": citation.line, "quote": quote, "citation": check_result}


def _omit_empty_fields(**fields: Any) -> JsonObject:
    return {name: value for name, value in fields.items() if value}


def _format_json_lines(*records: JsonObject) -> str:
    return "\n".join(json.dumps(record, ensure_ascii=False) for record in records if record)

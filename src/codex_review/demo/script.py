"""Builds each scripted reply from the prompt's required items, so that it is valid after any ruling by the user."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from codex_review.debate.contracts import Contract
from codex_review.debate.evidence_rules import accepts_reproductions
from codex_review.debate.findings import Finding
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.reply import (
    Answer,
    Draft,
    Judgement,
    Position,
    Reply,
    ReportedFinding,
    Reproduction,
    ReproductionFile,
)
from codex_review.debate.scheduler import accepts_contracts, get_unread_entries
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, ID_PREFIXES, USER, Side, is_serious

_TEST_COMMAND = ("python3", "-m", "unittest")
CONTROL_COMMAND = (*_TEST_COMMAND, "tests/test_orders.py")
_DEFAULT_JUDGEMENT = {"stance": "agree", "reason": "Built as written, this does the job."}
_SCRIPTED_ANSWER = "I am scripted and cannot answer your question. A real agent would read the code and answer here."
_USER_FINDING_REASON = "I am scripted, so I accept your finding unread. A real agent would try to disprove it."
_USER_FINDING_TABLE = {
    "drafts": [
        {
            "title": "A scripted draft for your finding",
            "files": [],
            "approach": "I am scripted and cannot design this fix. A real agent would draft it here.",
            "decisions": [],
            "sketch": "",
            "edge_cases": [],
            "test": "",
        }
    ],
    "judgements": [{"stance": "agree", "reason": "I am scripted, so I agree to this draft unread."}],
}
"""Replaces the TOML table of a finding that the user added."""


class Script:
    def __init__(self, name: str) -> None:
        self._data = _load_tables(name)
        self._reproductions = _load_tables("reproductions")
        self._findings: dict[str, Any] = {finding["id"]: finding for finding in self._data["findings"]}
        self._plan_steps: dict[str, Any] = {step["id"]: step for step in self._data.get("steps", ())}
        self.task: str = self._data["task"]

    def get_tool_calls(self, side: Side) -> list[str]:
        return list(self._data[side]["reads"])

    def create_reply(
        self, state: ReviewState, side: Side, required: Mapping[str, Any], read_markers: Sequence[str]
    ) -> Reply:
        """`state` is the prompt state of the turn, and `required` is the object in the prompt's last line."""
        positions = [self._create_position(state, state.findings[item_id], side) for item_id in required["positions"]]
        draft_ids = self._select_draft_ids(state, required["contracts"], positions) if side == CONTRACT_DRAFTER else []
        return Reply(
            read_markers=tuple(read_markers),
            message=self._select_message(state, side),
            answers=tuple(Answer(id=item_id, text=_SCRIPTED_ANSWER) for item_id in required.get("answers", ())),
            findings=self._create_findings(side) if required["phase"] == "blind" else (),
            positions=tuple(positions),
            contracts=tuple(self._create_draft(state, contract_id) for contract_id in draft_ids),
            contract_positions=tuple(
                self._create_judgement(state.contracts[contract_id]) for contract_id in required["contract_positions"]
            ),
            reproductions=self._create_reproductions(state, side, draft_ids) if accepts_reproductions(state) else (),
            questions=(),
            blocked=None,
            done=True,
        )

    def _select_draft_ids(self, state: ReviewState, required_ids: list[str], positions: list[Position]) -> list[str]:
        """A plan is sent whole. A serious finding that `positions` concedes gets its draft in the same reply."""
        if state.is_plan:
            return list(self._plan_steps) if required_ids else []
        conceded_ids = [
            position.id
            for position in positions
            if position.stance == "valid" and is_serious(position.severity) and position.id not in state.all_contracts
        ]
        return list(dict.fromkeys(required_ids + conceded_ids)) if accepts_contracts(state) else []

    def _select_message(self, state: ReviewState, side: Side) -> str:
        if state.phase is not ReviewPhase.BLIND:
            user_entries = [entry for entry in get_unread_entries(state, side) if entry.speaker == USER]
            if any(entry.is_finding_or_question for entry in user_entries):
                return "I have your finding or question. I am scripted, and so is my answer."
            if any(entry.message for entry in user_entries):
                return "I have your note. A real agent would act on it, but I am scripted and cannot."
            if any(change.id for entry in user_entries for change in entry.changes):
                return "I have your ruling and will work from it."
        turn_count = sum(entry.speaker == side for entry in state.log)
        return str(_get_item_or_last(self._data[side]["messages"], turn_count))

    def _create_findings(self, side: Side) -> tuple[ReportedFinding, ...]:
        return tuple(
            ReportedFinding(**{key: fields[key] for key in ReportedFinding.model_fields if key in fields})
            for finding_id, fields in self._findings.items()
            if finding_id.startswith(ID_PREFIXES[side])
        )

    def _create_position(self, state: ReviewState, finding: Finding, side: Side) -> Position:
        if finding.id not in self._findings:
            return Position(id=finding.id, stance="valid", severity=finding.severity, reason=_USER_FINDING_REASON)
        is_author = finding.records[0].side == side
        default_position = {"stance": "valid", "severity": finding.severity, "reason": "It stands."}
        positions = self._findings[finding.id].get("replies" if is_author else "answers") or [default_position]
        position_count = sum(record.side == side and not record.is_initial for record in finding.position_history)
        fields = _get_item_or_last(positions, position_count)
        if (original := state.get_finding(fields.get("duplicate_of", ""))) and original.status == "dismissed":
            fields = {**fields, "stance": "valid", "duplicate_of": None}
        return Position(id=finding.id, **fields)

    def _create_draft(self, state: ReviewState, contract_id: str) -> Draft:
        fields = self._select_draft_table(state, contract_id)
        return Draft(id=contract_id, **{key: value for key, value in fields.items() if key != "reproduction"})

    def _select_draft_table(self, state: ReviewState, contract_id: str) -> Any:
        contract = state.all_contracts.get(contract_id)
        drafts = self._find_contract_script(contract_id)["drafts"]
        return _get_item_or_last(drafts, _count_objections(contract) if contract else 0)

    def _create_reproductions(self, state: ReviewState, side: Side, draft_ids: list[str]) -> tuple[Reproduction, ...]:
        """Return the tests of `side` for the disputed findings and for `draft_ids`. The engine ignores a repetition."""
        names = {
            finding.id: self._findings[finding.id].get("dispute_reproductions", {}).get(side)
            for finding in state.debated_findings
            if finding.is_disputed and finding.id in self._findings
        }
        names |= {draft_id: self._select_draft_table(state, draft_id).get("reproduction") for draft_id in draft_ids}
        return tuple(self._create_reproduction(finding_id, name) for finding_id, name in names.items() if name)

    def _create_reproduction(self, finding_id: str, name: str) -> Reproduction:
        table = self._reproductions[name]
        return Reproduction(
            id=finding_id,
            files=(ReproductionFile(path=table["path"], content=table["content"]),),
            command=(*_TEST_COMMAND, table["path"]),
            expected_output=table["expected_output"],
            control_command=CONTROL_COMMAND,
        )

    def _create_judgement(self, contract: Contract) -> Judgement:
        judgements = self._find_contract_script(contract.id).get("judgements", [_DEFAULT_JUDGEMENT])
        return Judgement(id=contract.id, **_get_item_or_last(judgements, _count_objections(contract)))

    def _find_contract_script(self, contract_id: str) -> Any:
        """Return the TOML table for `contract_id`, or that of its duplicate finding if it has no drafts."""
        table = self._plan_steps.get(contract_id) or self._findings.get(contract_id, _USER_FINDING_TABLE)
        if "drafts" in table:
            return table
        return next(
            finding for finding in self._findings.values() if finding["answers"][0].get("duplicate_of") == contract_id
        )


def _load_tables(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))


def _count_objections(contract: Contract) -> int:
    return sum(bool(version.judgement and version.judgement.stance != "agree") for version in contract.versions)


def _get_item_or_last[Item](items: Sequence[Item], index: int) -> Item:
    return items[min(index, len(items) - 1)]

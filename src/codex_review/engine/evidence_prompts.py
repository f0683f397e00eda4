"""The parts of a prompt that request reproductions and report their results."""

import json
from typing import Any

from codex_review.debate.evidence import CommandResult
from codex_review.debate.evidence_records import EvidenceRecord
from codex_review.debate.evidence_rules import accepts_reproductions, get_retry_ids
from codex_review.debate.scheduler import get_pending_work, get_requested_reproduction_ids
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, Side
from codex_review.engine.embedded_records import embed_records
from codex_review.engine.prompt_templates import render_template
from codex_review.workspace.workspace import Workspace

_FIRST_TEST_ROUND = 3
_STORED_TEST_RESULTS = {"reproduced": "fails as before", "not_reproduced": "passes"}


def format_reproduction_rules(state: ReviewState, side: Side) -> str:
    """The rules are sent to a new conversation, and otherwise in the first turn that accepts reproductions."""
    has_received_rules = state.agent_states[side].has_initial_prompt and any(
        entry.speaker == side and entry.round >= _FIRST_TEST_ROUND and not entry.is_blind for entry in state.log
    )
    if has_received_rules or not accepts_reproductions(state):
        return ""
    return render_template("reproductions", timeout=f"{state.start.settings.test_timeout:g}")


def format_evidence_update(state: ReviewState, side: Side, workspace: Workspace) -> str:
    """Return the results that the conversation of `side` has not received."""
    agent_state = state.agent_states[side]
    last_received_sequence = agent_state.last_received_sequence if agent_state.has_initial_prompt else -1
    lines = [
        _encode_result(finding_id, record, side, last_received_sequence)
        for finding_id, entry in state.finding_evidence.items()
        for record in entry.records
        if record.result_sequence_number > last_received_sequence
        and (record.evidence.edits or not record.is_inherited)  # the initial prompt has the stored tests
    ]
    return embed_records("\n".join(lines), "the program's results for the tests and edits", workspace)


def format_stored_tests(state: ReviewState, workspace: Workspace) -> str:
    """Return the stored tests of a recheck with their results. The text does not depend on the debate."""
    lines = [
        _encode_fields(
            finding=finding_id,
            test=reproduction.model_dump(exclude={"id", "control_command"}),
            result=_STORED_TEST_RESULTS.get(evidence.state, "inconclusive"),
            on_reviewed_code=_encode_command_result(evidence.before),
        )
        for finding_id, evidence in sorted(state.stored_test_results.items())
        if evidence.state != "none" and (reproduction := evidence.reproduction)
    ]
    block = embed_records("\n".join(lines), "the earlier findings' tests, run on the code as it is now", workspace)
    return block and f"{block}\n{render_template('stored_tests')}"


def list_evidence_requests(state: ReviewState, side: Side) -> list[str]:
    """Return the lines for the list of pending work."""
    retry_ids = get_retry_ids(state, side)
    first_attempt_ids = [item for item in get_requested_reproduction_ids(state, side) if item not in retry_ids]
    reopened_ids = [
        finding.id
        for finding in get_pending_work(state, side).findings
        if side in finding.unanswered_sides
        and (entry := state.finding_evidence.get(finding.id))
        and entry.has_reopened_finding
    ]
    corrections = ["a corrected test in `reproductions`"] if accepts_reproductions(state) else []
    if side == CONTRACT_DRAFTER and state.start.settings.contracts:
        corrections.append("the whole draft with corrected `edits`")
    requests = (
        (reopened_ids, "The test passed on the reviewed code, so judge again and say why it passed, for each of"),
        (first_attempt_ids, "`reproductions`: where a test can show the defect, one for each of"),
        (retry_ids, f"One more attempt after the results above. If you can, send {' or '.join(corrections)} for"),
    )
    return [f"{text} {', '.join(finding_ids)}." for finding_ids, text in requests if finding_ids]


def _encode_result(finding_id: str, record: EvidenceRecord, side: Side, last_received_sequence: int) -> str:
    evidence, reproduction = record.evidence, record.reproduction
    is_new_conversation = last_received_sequence < 0
    is_unread_test = evidence.author != side and record.sequence_number > last_received_sequence
    return _encode_fields(
        finding=finding_id,
        test_by=reproduction and ("you" if evidence.author == side else "the other reviewer"),
        test=(is_new_conversation or is_unread_test) and reproduction and reproduction.model_dump(exclude={"id"}),
        result=reproduction and evidence.state,
        reason=reproduction and evidence.reason,
        edits_error=evidence.edits_error,
        edits_apply=bool(evidence.edits_diff),
        on_reviewed_code=_encode_command_result(evidence.before),
        with_edits=_encode_command_result(evidence.after),
        control_on_reviewed_code=_encode_command_result(evidence.control_before),
        control_with_edits=_encode_command_result(evidence.control_after),
    )


def _encode_command_result(result: CommandResult | None) -> dict[str, Any] | None:
    return result.model_dump(include={"exit_code", "output", "error"}, exclude_defaults=True) if result else None


def _encode_fields(**fields: object) -> str:
    return json.dumps({name: value for name, value in fields.items() if value}, ensure_ascii=False)

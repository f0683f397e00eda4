"""The caption that explains the current state in a demo or a replay."""

__lazy_modules__ = ["codex_review.debate.coverage", "codex_review.debate.state"]

from collections.abc import Iterator
from typing import NamedTuple

from codex_review.debate.coverage import get_pages, is_coverage_complete
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, DISPLAY_NAMES, PLAN_ID, SIDES, USER, get_other_side
from codex_review.text import format_truncated_list
from codex_review.tui.view_model import ViewModel, is_first_round

_MAX_LISTED_ID_COUNT = 3
# In order of priority: the caption selects a finding with the first result that occurs.
_TEST_RESULT_DESCRIPTIONS = {
    "reproduced": "the test fails as predicted",
    "not_reproduced": "the test passes on the reviewed code",
    "fix_verified": "the test fails, then passes with the fix",
    "inconclusive": "the test is inconclusive",
}


class Caption(NamedTuple):
    text: str
    item_id: str = ""
    """The ID of the finding or contract that `text` refers to, if any."""
    is_contract: bool = False


def get_caption(view: ViewModel) -> Caption:
    if (state := view.state) is None:
        return Caption("")
    if text := _describe_phase(view, state):
        has_deadlocked_finding = state.phase is ReviewPhase.PAUSED and state.debated_findings
        return Caption(text, state.debated_findings[0].id if has_deadlocked_finding else "")
    return _describe_test_results(state) or next(_generate_turn_captions(state))


def _describe_phase(view: ViewModel, state: ReviewState) -> str:
    """Return an empty string if the caption should describe the latest turn instead."""
    if state.failures or view.is_halted:
        return "The review ended early. It has no verdict, and never counts as a clean result."
    if not (state.start.requires_agents or any(entry.speaker != USER for entry in state.log)):
        return "No file needs reading since the previous review, and no finding of it is open."
    if state.phase is ReviewPhase.PAUSED:
        return "The agents have reached the round limit. The program does not choose a side: the user rules."
    if state.phase is ReviewPhase.FINISHED:
        if not is_coverage_complete(state):
            return "The debate is over, but an agent did not read all of the code. That never counts as a clean result."
        if not state.start.settings.contracts:
            return "The findings are settled, and --no-contracts ends the review here. Press r for the report."
        if state.is_plan:
            return "The debate is over. Press p to compare the updated plan with the original, or r for the report."
        return "The debate is over, and no file was changed. Press r for the report, or 4 for the agreed fixes."
    if state.phase is ReviewPhase.BLIND:
        target = "plan" if state.is_plan else "code"
        text = f"Codex and Local, your own agent, review the same {target} in parallel. Neither sees the other."
        return f"{text} Each must prove that it received every page." if get_pages(state) else text
    if reply := state.buffered_reply:
        name, other_name = DISPLAY_NAMES[reply.side], DISPLAY_NAMES[get_other_side(reply.side)]
        return f"{name} has answered. Its stances wait for {other_name}'s, so the order of the replies has no effect."
    if len(state.pending_cross_examination_sides) == len(SIDES):
        return "The blind reviews are now visible. Each agent tries to disprove the other's findings, both at once."
    if is_first_round(state) or state.phase is ReviewPhase.CROSS_EXAMINATION:
        return "Both blind reviews are complete. A finding is accepted after the other agent has tried to disprove it."
    if state.log[-1].is_finding_or_question:
        return "You review beside the agents: they judge your finding or answer your question in their next turn."
    if state.log[-1].speaker == USER:
        return "Both agents receive your note or ruling in their next turn. After that, a ruling cannot be undone."
    return ""


def _describe_test_results(state: ReviewState) -> Caption | None:
    """Return the caption for the tests that ran after the latest turn, once all of them have a result."""
    new_evidence = {
        finding_id: record.evidence
        for finding_id, entry in state.finding_evidence.items()
        for record in reversed(entry.records)
        if record.result_sequence_number > state.log[-1].sequence_number
    }
    id_groups = {
        description: finding_ids
        for result, description in _TEST_RESULT_DESCRIPTIONS.items()
        if (finding_ids := sorted(key for key, evidence in new_evidence.items() if evidence.state == result))
    }
    if state.pending_test_ids or not id_groups:
        return None
    is_recorded = any(evidence.is_recorded for evidence in new_evidence.values())
    sentences = [f"{format_truncated_list(ids, _MAX_LISTED_ID_COUNT)}: {text}." for text, ids in id_groups.items()]
    prefix = "Recorded results." if is_recorded else "Sandbox results."
    return Caption(" ".join((prefix, *sentences)), next(iter(id_groups.values()))[0])


def _get_evidence_state(state: ReviewState, finding_id: str) -> str:
    evidence = state.get_evidence(finding_id)
    return evidence.state if evidence else "none"


def _describe_withdrawal(state: ReviewState, finding_id: str) -> str:
    has_passed = _get_evidence_state(state, finding_id) == "not_reproduced"
    return f"{finding_id} was withdrawn{' after its test passed' if has_passed else ''}. "


def _generate_turn_captions(state: ReviewState) -> Iterator[Caption]:
    """Yield the captions that apply to the latest turn, highest priority first. There is always at least one."""
    latest_entry = state.log[-1]
    updated_findings = [
        finding
        for finding in state.findings_by_severity
        if finding.position_history and finding.position_history[-1].sequence_number == latest_entry.sequence_number
    ]
    if shared_ids := [finding.id for finding in updated_findings if finding.agreement == "both found"]:
        id_list = format_truncated_list(shared_ids, _MAX_LISTED_ID_COUNT)
        text = f"Both found {id_list} blind, so the duplicates are merged."
        yield Caption(f"{text} {_describe_next_step(state)}", shared_ids[0])
    debated_contracts = [
        contract
        for contract in state.contracts.values()
        if contract.status == "open" and contract.judgement_count and not state.is_contract_blocked(contract)
    ]
    debated_contracts.sort(key=lambda contract: contract.id == PLAN_ID)  # PLAN is sent again with any changed step
    withdrawal_prefix = next(
        (_describe_withdrawal(state, finding.id) for finding in updated_findings if finding.status == "withdrawn"), ""
    )
    for contract in debated_contracts:
        if contract.judgement:
            text = f"The agents agree on the problem but not on the fix: Codex objects to the draft of {contract.id}."
            yield Caption(withdrawal_prefix + text, contract.id, is_contract=True)
    for finding in updated_findings:
        if finding.agreement == "conceded":
            has_failed = _get_evidence_state(state, finding.id) in ("reproduced", "fix_verified")
            cause = " after its test failed" if has_failed else ""
            yield Caption(f"One side conceded {finding.id}{cause}, and gives its reason.", finding.id)
        if finding.status == "withdrawn":
            yield Caption(f"{finding.id} was withdrawn by the agent that reported it.", finding.id)
    if state.pending_test_ids and (
        tested_ids := [item.id for item in latest_entry.changes if item.description == "test sent"]
    ):
        id_list = format_truncated_list(tested_ids, _MAX_LISTED_ID_COUNT)
        text = f"An argument is not proof, so {DISPLAY_NAMES[latest_entry.speaker]} sent tests for {id_list}."
        yield Caption(f"{text} A test fails if its finding is real.", tested_ids[0])
    for contract in debated_contracts:
        text = f"The local agent has redrafted {contract.id}. It is approved only if Codex agrees to this exact text."
        yield Caption(text, contract.id, is_contract=True)
    if latest_entry.speaker == CONTRACT_DRAFTER and (drafted_ids := _get_first_draft_ids(state)):
        subject = "the updated plan" if state.is_plan else format_truncated_list(drafted_ids, _MAX_LISTED_ID_COUNT)
        text = f"The local agent has drafted {subject}. Codex judges each draft, and the simplest fix wins."
        yield Caption(text, drafted_ids[0], is_contract=True)
    if disputed_ids := [finding.id for finding in state.debated_findings if finding.is_disputed]:
        yield Caption(_describe_dispute(state, disputed_ids), disputed_ids[0])
    if state.debated_findings:
        yield Caption("A finding from only one agent is accepted after the other has tried to disprove it.")
    yield Caption("The findings are settled. The agents must now agree on the contracts, which specify the changes.")


def _describe_next_step(state: ReviewState) -> str:
    if debated_ids := [finding.id for finding in state.debated_findings]:
        return f"The debate continues on {format_truncated_list(debated_ids, _MAX_LISTED_ID_COUNT)}."
    return "The findings are settled."


def _get_first_draft_ids(state: ReviewState) -> list[str]:
    """Return the IDs of the contracts that await their first judgement."""
    return [
        contract.id
        for contract in state.contracts.values()
        if contract.status == "open" and not contract.judgement_count and not state.is_contract_blocked(contract)
    ]


def _describe_dispute(state: ReviewState, disputed_ids: list[str]) -> str:
    id_list = format_truncated_list(disputed_ids, _MAX_LISTED_ID_COUNT)
    if state.is_stalled:
        return f"Both sides repeat their positions on {id_list}. At round {state.round_limit} the user must rule."
    return f"They disagree about {id_list}. Each must answer the other, with evidence from the code."

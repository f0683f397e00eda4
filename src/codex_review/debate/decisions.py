"""Validates the user's decisions and applies them to the state."""

from dataclasses import replace
from textwrap import shorten

from codex_review.debate import events
from codex_review.debate.contract_reducer import reopen_plan
from codex_review.debate.contracts import Contract, ContractRuling
from codex_review.debate.findings import Finding, Ruling
from codex_review.debate.log import LogChange, LogEntry
from codex_review.debate.participation import add_question, add_user_finding
from codex_review.debate.phase import DecisionType
from codex_review.debate.reply import Draft
from codex_review.debate.reviewer_changes import change_reviewer
from codex_review.debate.shards import resume_shards
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, CONTRACT_JUDGE, DISPLAY_NAMES, USER, ContractChoice, Side
from codex_review.errors import InvalidInputError

_MAX_TITLE_LENGTH = 80
_DISALLOWED_MESSAGES: dict[DecisionType, str] = {
    "noted": "Cannot send a note: the debate is closed, so no agent would receive it.",
    "finding_added": "Cannot add a finding: a plan review has no code to cite. Send a note instead.",
    "continued": "Cannot add rounds: the review is not paused at a round limit.",
    "concluded": "Cannot finish the review: it is not paused at a round limit.",
    "reopened": "Cannot reopen the review: it has no unresolved finding or contract.",
    "plan_decided": "Cannot decide on the plan: this review has no finished plan.",
}
_CHOICE_DESCRIPTIONS: dict[ContractChoice, str] = {
    CONTRACT_DRAFTER: "the local agent's draft",
    CONTRACT_JUDGE: "Codex's counter",
    "own": "own words",
}


def apply_decision(state: ReviewState, decision: events.Decision) -> ReviewState:
    """Return the state after `decision`. Raises InvalidInputError if `state` does not allow it."""
    if not state.is_decision_allowed(decision.type):
        raise InvalidInputError(_DISALLOWED_MESSAGES[decision.type])
    match decision:
        case events.Ruled():
            return _apply_finding_ruling(state, decision)
        case events.ContractRuled():
            return _apply_contract_ruling(state, decision)
        case events.RulingUndone(is_contract=True):
            contract = _require_contract(state, decision.id)
            return _replace_contract(_remove_ruling_entry(state, contract), replace(contract, ruling=None))
        case events.RulingUndone():
            finding = _require_finding(state, decision.id)
            return _replace_finding(_remove_ruling_entry(state, finding), replace(finding, ruling=None))
        case events.Noted():
            return _add_note(state, decision.text)
        case events.FindingAdded():
            return add_user_finding(state, decision)
        case events.Asked():
            return add_question(state, _require_finding(state, decision.id), decision)
        case events.Continued():
            return _add_user_entry(_grant_rounds(_clear_deferred(state)), LogChange("", "granted more rounds"))
        case events.Concluded():
            return _conclude_review(state)
        case events.Reopened():
            return replace(_clear_deferred(state), is_paused=True, is_finished=False)
        case events.Resumed():
            return _resume_review(state, decision)
        case events.PlanDecided():
            return _apply_plan_decision(state, decision)


def create_ruling_for_side(finding: Finding, side: Side) -> events.Ruled:
    """Return the ruling that adopts the position of `side`. Raises InvalidInputError if `side` has none."""
    position, name = finding.get_position(side), DISPLAY_NAMES[side]
    if position is None:
        raise InvalidInputError(f"Cannot side with {name}: {name} has taken no position on {finding.id}.")
    return events.Ruled(
        id=finding.id,
        severity=position.severity if position.stance == "valid" else None,
        reason=f"Sided with {name}.",
        is_fixed=finding.is_inherited and position.stance == "invalid",
    )


def can_undo_ruling(state: ReviewState, item: Finding | Contract) -> bool:
    return item.ruling is not None and item.ruling.sequence_number > state.last_sent_sequence


def has_final_ruling(state: ReviewState, item: Finding | Contract) -> bool:
    """A dismissal from an earlier review cannot be undone in this one, but a new ruling can replace it."""
    if item.ruling is None or (isinstance(item, Finding) and item.ruling.sequence_number == 0):
        return False
    return not can_undo_ruling(state, item)


def _apply_finding_ruling(state: ReviewState, event: events.Ruled) -> ReviewState:
    finding = _require_finding(state, event.id)
    if event.is_fixed and not finding.is_inherited:
        raise InvalidInputError(f"Cannot close {finding.id} as fixed: it is not from an earlier review.")
    if finding.ruling and finding.ruling.sequence_number:  # a remembered dismissal has no log entry
        state = _remove_ruling_entry(state, finding)
    ruling = Ruling(event.severity, event.reason, state.sequence_number, event.is_fixed)
    state = _replace_finding(state, replace(finding, ruling=ruling))
    if (finding.status == "agreed") != (ruling.status == "agreed"):
        state = reopen_plan(state)
    return _add_user_entry(state, LogChange(finding.id, ruling.verdict, event.reason))


def _apply_contract_ruling(state: ReviewState, event: events.ContractRuled) -> ReviewState:
    contract = _require_contract(state, event.id)
    ruling = ContractRuling(event.choice, _select_ruled_draft(state, contract, event), state.sequence_number)
    if contract.ruling:
        state = _remove_ruling_entry(state, contract)
    state = _replace_contract(state, replace(contract, ruling=ruling))
    description = f"contract ruled: {_CHOICE_DESCRIPTIONS[event.choice]}"
    return _add_user_entry(state, LogChange(contract.id, description, event.text))


def _select_ruled_draft(state: ReviewState, contract: Contract, event: events.ContractRuled) -> Draft:
    if event.choice == CONTRACT_DRAFTER:
        return contract.versions[-1].draft
    if event.choice == CONTRACT_JUDGE:
        if contract.counter is None:
            raise InvalidInputError(
                f"{DISPLAY_NAMES[CONTRACT_JUDGE]} has made no counter to the contract for {contract.id}."
            )
        return _create_replacement_draft(state, contract, contract.counter.reason, contract.counter.sketch or "")
    if not event.text.strip():
        raise InvalidInputError(f"Cannot rule on the contract for {contract.id}: the text is empty.")
    return _create_replacement_draft(state, contract, event.text, sketch="")


def _create_replacement_draft(state: ReviewState, contract: Contract, approach: str, sketch: str) -> Draft:
    """Return a draft that has no field of the rejected draft, since any of them may contradict `approach`."""
    finding = state.get_finding(contract.id)
    title = finding.title if finding else shorten(approach, _MAX_TITLE_LENGTH, placeholder="…")
    return Draft(
        id=contract.id, title=title, files=(), approach=approach, decisions=(), sketch=sketch, edge_cases=(), test=""
    )


def _remove_ruling_entry(state: ReviewState, item: Finding | Contract) -> ReviewState:
    """Return `state` without the log entry of `item.ruling`.

    Raises InvalidInputError if `item.ruling` is None or was included in a prompt.
    """
    if item.ruling is None:
        raise InvalidInputError(f"There is no ruling on {item.id} to undo.")
    if not can_undo_ruling(state, item):
        if not has_final_ruling(state, item):
            raise InvalidInputError(
                f"The dismissal of {item.id} is from an earlier review. Replace it with a new ruling, "
                "or remove it with `codex-review dismissals --remove`."
            )
        raise InvalidInputError(f"The ruling on {item.id} is final: it was already sent to an agent.")
    log = tuple(entry for entry in state.log if entry.sequence_number != item.ruling.sequence_number)
    return replace(state, log=log, is_finished=False)


def _resume_review(state: ReviewState, event: events.Resumed) -> ReviewState:
    for side, agent_settings in event.agents.items():
        state = change_reviewer(state, side, agent_settings)
    if event.idle_timeout:
        state = _update_settings(state, idle_timeout=event.idle_timeout)
    if event.enable_contracts:
        state = replace(_update_settings(state, contracts=True), is_finished=False)
    agent_states = {side: replace(agent_state, failure=None) for side, agent_state in state.agent_states.items()}
    for side, agent_state in agent_states.items():
        if agent_state.turn:
            turn = replace(agent_state.turn, start_time=event.timestamp)
            agent_states[side] = replace(agent_state, turn=turn, was_interrupted=True)
    return resume_shards(replace(state, agent_states=agent_states, is_stopped=False), event.timestamp)


def _update_settings(state: ReviewState, **values: object) -> ReviewState:
    settings = state.start.settings.model_copy(update=values)
    return replace(state, start=state.start.model_copy(update={"settings": settings}))


def _conclude_review(state: ReviewState) -> ReviewState:
    # Findings are deferred first, because that can unblock a contract that is at its round limit.
    findings = {finding.id: replace(finding, is_deferred=True) for finding in state.debated_findings}
    state = replace(state, findings=state.findings | findings)
    contracts = {contract.id: replace(contract, is_deferred=True) for contract in state.contracts_at_round_limit}
    return replace(state, all_contracts=state.all_contracts | contracts, is_paused=False, is_concluded=True)


def _clear_deferred(state: ReviewState) -> ReviewState:
    return replace(
        state,
        findings={key: replace(finding, is_deferred=False) for key, finding in state.findings.items()},
        all_contracts={key: replace(contract, is_deferred=False) for key, contract in state.all_contracts.items()},
        is_concluded=False,
        unfinished_sides={},
    )


def _grant_rounds(state: ReviewState) -> ReviewState:
    settings = state.start.settings
    contracts = {
        contract_id: replace(contract, judgement_limit=contract.judgement_count + settings.contract_rounds)
        for contract_id, contract in state.all_contracts.items()
        if contract.is_at_round_limit or state.is_plan
    }
    round_limit = len(state.finding_rounds) + settings.max_rounds
    return replace(state, all_contracts=state.all_contracts | contracts, round_limit=round_limit, is_paused=False)


def _apply_plan_decision(state: ReviewState, event: events.PlanDecided) -> ReviewState:
    if event.verdict == "changes":
        return _add_note(_grant_rounds(_clear_deferred(state)), event.text)
    state = _add_user_entry(state, LogChange("", f"{event.verdict} the plan", event.text))
    return replace(state, plan_verdict=event.verdict, is_finished=True)


def _add_note(state: ReviewState, text: str) -> ReviewState:
    if not text.strip():
        raise InvalidInputError("The note is empty.")
    return _add_user_entry(state, message=text)


def _add_user_entry(state: ReviewState, *changes: LogChange, message: str = "") -> ReviewState:
    """Any user entry can create pending work, so the review is unfinished until the next Finished event."""
    entry = LogEntry(USER, state.sequence_number, state.round, message, changes)
    return replace(state, log=(*state.log, entry), is_finished=False, plan_verdict=None)


def _require_finding(state: ReviewState, finding_id: str) -> Finding:
    if finding := state.get_finding(finding_id):
        return finding
    raise InvalidInputError(f"This review has no finding {finding_id}.")


def _require_contract(state: ReviewState, contract_id: str) -> Contract:
    if contract := state.contracts.get(state.resolve_alias(contract_id)):
        return contract
    raise InvalidInputError(f"This review has no contract for {contract_id}.")


def _replace_finding(state: ReviewState, finding: Finding) -> ReviewState:
    return replace(state, findings={**state.findings, finding.id: finding})


def _replace_contract(state: ReviewState, contract: Contract) -> ReviewState:
    return replace(state, all_contracts={**state.all_contracts, contract.id: contract})

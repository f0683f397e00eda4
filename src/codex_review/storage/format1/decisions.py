"""The format 1 rules for user decisions. Functions modify the top-level keys and tables of `state` in place.

A decision was checked before it was stored, so the preconditions are not checked again.
"""

from typing import Any

from codex_review.storage.format1.contracts import (
    create_log_change,
    get_active_contracts,
    is_at_round_limit,
    is_plan_review,
    reopen_plan,
    update_contract,
)
from codex_review.storage.format1.events import JsonObject
from codex_review.storage.format1.findings import get_finding_id, requires_turn, update_finding
from codex_review.storage.format1.replies import append_log_entry, get_finding

_CHOICE_DESCRIPTIONS = {"local": "the local agent's draft", "codex": "Codex's counter", "own": "own words"}


def apply_decision(state: JsonObject, event: JsonObject) -> None:
    match event["type"]:
        case "ruled":
            _apply_finding_ruling(state, event)
        case "contract_ruled":
            _apply_contract_ruling(state, event)
        case "ruling_undone" if event["is_contract"]:
            _replace_contract_ruling(state, _get_contract(state, event["id"]), None)
        case "ruling_undone":
            _replace_finding_ruling(state, get_finding(state, event["id"]), None)
        case "noted":
            _append_user_entry(state, message=event["text"])
        case "continued":
            _grant_rounds(state)
            _append_user_entry(state, changes=[create_log_change("", "granted more rounds")])
        case "concluded":
            _conclude_review(state)
        case "reopened":
            _clear_deferred(state)
            state.update(is_paused=True, is_finished=False)
        case "resumed":
            _resume_review(state, event)
        case "plan_decided" if event["verdict"] == "changes":
            _grant_rounds(state)
            _append_user_entry(state, message=event["text"])
        case "plan_decided":
            _append_user_entry(state, changes=[create_log_change("", f"{event['verdict']} the plan", event["text"])])
            state.update(plan_verdict=event["verdict"], is_finished=True)
        case event_type:
            raise ValueError(f"unexpected event type {event_type!r}")


def _apply_finding_ruling(state: JsonObject, event: JsonObject) -> None:
    finding, severity = get_finding(state, event["id"]), event["severity"]
    ruling = {key: event[key] for key in ("severity", "reason", "is_fixed")}
    _replace_finding_ruling(state, finding, ruling | {"sequence_number": state["sequence_number"]})
    if (finding["status"] == "agreed") != bool(severity):
        reopen_plan(state)
    description = f"upheld as {severity}" if severity else "closed as fixed" if event["is_fixed"] else "dismissed"
    _append_user_entry(state, changes=[create_log_change(get_finding_id(finding), description, event["reason"])])


def _apply_contract_ruling(state: JsonObject, event: JsonObject) -> None:
    contract = _get_contract(state, event["id"])
    draft = contract["versions"][-1]["draft"]
    if event["choice"] == "codex":
        version = [item for item in contract["versions"] if (item["judgement"] or {}).get("stance") == "counter"][-1]
        counter = version["judgement"]
        draft = version["draft"] | {"approach": counter["reason"], "sketch": counter["sketch"] or ""}
    elif event["choice"] == "own":
        draft = draft | {"approach": event["text"], "decisions": [], "sketch": ""}
    ruling = {"choice": event["choice"], "draft": draft, "sequence_number": state["sequence_number"]}
    _replace_contract_ruling(state, contract, ruling)
    description = f"contract ruled: {_CHOICE_DESCRIPTIONS[event['choice']]}"
    _append_user_entry(state, changes=[create_log_change(contract["id"], description, event["text"])])


def _replace_finding_ruling(state: JsonObject, finding: JsonObject, ruling: JsonObject | None) -> None:
    _remove_ruling_entry(state, finding["ruling"])
    state["findings"][get_finding_id(finding)] = update_finding(finding, ruling=ruling)


def _replace_contract_ruling(state: JsonObject, contract: JsonObject, ruling: JsonObject | None) -> None:
    _remove_ruling_entry(state, contract["ruling"])
    state["contracts"][contract["id"]] = update_contract(contract, ruling=ruling)


def _remove_ruling_entry(state: JsonObject, ruling: JsonObject | None) -> None:
    if ruling:
        state["log"] = [entry for entry in state["log"] if entry["sequence_number"] != ruling["sequence_number"]]
        state["is_finished"] = False


def _resume_review(state: JsonObject, event: JsonObject) -> None:
    if event["idle_timeout"]:
        settings = state["start"]["settings"] | {"idle_timeout": event["idle_timeout"]}
        state["start"] = state["start"] | {"settings": settings}
    for side, agent_state in state["agent_states"].items():
        values: JsonObject = {"failure": None}
        if turn := agent_state["turn"]:
            values |= {"turn": turn | {"start_time": event["timestamp"]}, "was_interrupted": True}
        state["agent_states"][side] = agent_state | values
    state["is_stopped"] = False


def _conclude_review(state: JsonObject) -> None:
    for finding_id, finding in state["findings"].items():
        if requires_turn(finding):
            state["findings"][finding_id] = update_finding(finding, is_deferred=True)
    for contract_id, contract in get_active_contracts(state).items():
        is_blocked = not is_plan_review(state) and state["findings"][contract_id]["status"] != "agreed"
        if is_at_round_limit(contract) and not is_blocked:
            state["contracts"][contract_id] = update_contract(contract, is_deferred=True)
    state.update(is_paused=False, is_concluded=True)


def _clear_deferred(state: JsonObject) -> None:
    for table, update in ((state["findings"], update_finding), (state["contracts"], update_contract)):
        table.update({key: update(item, is_deferred=False) for key, item in table.items() if item["is_deferred"]})
    state["is_concluded"] = False


def _grant_rounds(state: JsonObject) -> None:
    _clear_deferred(state)
    settings = state["start"]["settings"]
    for contract_id, contract in state["contracts"].items():
        if is_at_round_limit(contract) or is_plan_review(state):
            judgement_limit = contract["judgement_count"] + settings["contract_rounds"]
            state["contracts"][contract_id] = update_contract(contract, judgement_limit=judgement_limit)
    state.update(round_limit=len(state["finding_rounds"]) + settings["max_rounds"], is_paused=False)


def _append_user_entry(state: JsonObject, **values: Any) -> None:
    append_log_entry(state, "user", **values)
    state.update(is_finished=False, plan_verdict=None)


def _get_contract(state: JsonObject, contract_id: str) -> JsonObject:
    return get_active_contracts(state)[state["aliases"].get(contract_id, contract_id)]

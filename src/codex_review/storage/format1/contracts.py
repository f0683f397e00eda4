"""The format 1 rules for contracts. Functions that take `state` modify its top-level keys and tables in place."""

from typing import Any

from codex_review.storage.format1.events import JsonObject
from codex_review.storage.format1.findings import SERIOUS_SEVERITIES, requires_turn

PLAN_ID = "PLAN"


def create_log_change(item_id: str, description: str, reason: str = "") -> JsonObject:
    return {"id": item_id, "description": description, "reason": reason}


def create_version(draft: JsonObject, sequence_number: int, round_number: int) -> JsonObject:
    version = {"draft": draft, "sequence_number": sequence_number, "round": round_number}
    return version | {"judgement": None, "judgement_sequence_number": 0, "judgement_round": 0}


def create_contract(contract_id: str, version: JsonObject, judgement_limit: int, **values: Any) -> JsonObject:
    contract = {"id": contract_id, "versions": [version], "judgement_limit": judgement_limit}
    return update_contract(contract | {"judgement_count": 0, "is_deferred": False, "ruling": None}, **values)


def update_contract(contract: JsonObject, **values: Any) -> JsonObject:
    """Return `contract` with `values`, and with `status` recomputed."""
    contract = contract | values
    judgement = contract["versions"][-1]["judgement"]
    if contract["ruling"]:
        contract["status"] = "ruled"
    elif judgement and judgement["stance"] == "agree":
        contract["status"] = "approved"
    else:
        contract["status"] = "unresolved" if contract["is_deferred"] else "open"
    return contract


def is_plan_review(state: JsonObject) -> bool:
    return bool(state["start"]["mode"] == "plan")


def is_at_round_limit(contract: JsonObject) -> bool:
    return _has_objection(contract) and contract["judgement_count"] >= contract["judgement_limit"]


def get_active_contracts(state: JsonObject) -> dict[str, JsonObject]:
    """Return the plan's steps, or the contracts of the serious findings that are agreed or open."""
    if is_plan_review(state):
        return {step_id: state["contracts"][step_id] for step_id in state["plan_steps"]}
    return {
        finding_id: state["contracts"][finding_id]
        for finding_id, finding in state["findings"].items()
        if finding["status"] in ("agreed", "open")
        and finding["severity"] in SERIOUS_SEVERITIES
        and finding_id in state["contracts"]
    }


def reopen_contract(state: JsonObject, contract: JsonObject) -> JsonObject:
    if contract["status"] != "approved":
        return contract
    return _append_version(state, contract, _get_current_draft(contract))


def reopen_plan(state: JsonObject) -> None:
    if PLAN_ID in state["contracts"]:
        state["contracts"][PLAN_ID] = reopen_contract(state, state["contracts"][PLAN_ID])


def apply_drafts(state: JsonObject, drafts: list[JsonObject]) -> list[JsonObject]:
    """Apply `drafts` and return the log changes."""
    previous_contracts, previous_steps = dict(state["contracts"]), state["plan_steps"]
    if is_plan_review(state):
        _apply_plan_drafts(state, drafts, previous_contracts)
    else:
        _apply_fix_drafts(state, drafts)
    changes = [
        create_log_change(contract_id, _describe_latest_version(contract))
        for contract_id, contract in state["contracts"].items()
        if contract is not previous_contracts.get(contract_id)
    ]
    dropped_steps = [step_id for step_id in previous_steps if step_id not in state["plan_steps"]]
    return changes + [create_log_change(step_id, "step dropped") for step_id in dropped_steps]


def apply_judgements(state: JsonObject, judgements: list[JsonObject]) -> list[JsonObject]:
    """Apply `judgements` and return the log changes."""
    active_contracts, changes = get_active_contracts(state), []
    for judgement in judgements:
        contract = active_contracts.get(state["aliases"].get(judgement["id"], judgement["id"]))
        if not contract or _is_final(state, contract):
            continue
        if not is_plan_review(state) and state["findings"][contract["id"]]["status"] != "agreed":
            continue
        if judgement["stance"] != "agree":
            contract = reopen_contract(state, contract)
        *earlier_versions, version = contract["versions"]
        if version["judgement"]:
            continue
        version = version | {
            "judgement": {"sketch": None} | judgement,
            "judgement_sequence_number": state["sequence_number"],
            "judgement_round": state["round"],
        }
        state["contracts"][contract["id"]] = update_contract(
            contract, versions=[*earlier_versions, version], judgement_count=contract["judgement_count"] + 1
        )
        changes.append(create_log_change(contract["id"], f"contract: {judgement['stance']}", judgement["reason"]))
    return changes


def _apply_fix_drafts(state: JsonObject, drafts: list[JsonObject]) -> None:
    for draft in drafts:
        finding_id = state["aliases"].get(draft["id"], draft["id"])
        contract = state["contracts"].get(finding_id)
        if _accepts_draft(state["findings"][finding_id]) and not (contract and _is_final(state, contract)):
            _store_draft(state, finding_id, draft, state["start"]["settings"]["contract_rounds"], 0)


def _apply_plan_drafts(state: JsonObject, drafts: list[JsonObject], previous_contracts: JsonObject) -> None:
    if not drafts and any(map(requires_turn, state["findings"].values())):
        return
    steps = get_active_contracts(state)
    drafts_by_id = {
        draft["id"]: draft for draft in drafts or [step["versions"][-1]["draft"] for step in steps.values()]
    }
    ruled_ids = [step_id for step_id, step in steps.items() if step["ruling"] and step_id not in drafts_by_id]
    step_ids = sorted([*drafts_by_id, *ruled_ids], key=lambda step_id: step_id != PLAN_ID)
    plan = previous_contracts.get(PLAN_ID)
    judgement_limit = plan["judgement_limit"] if plan else state["start"]["settings"]["contract_rounds"]
    for step_id, draft in drafts_by_id.items():
        _store_draft(state, step_id, draft, judgement_limit, plan["judgement_count"] if plan else 0)
    if step_ids != state["plan_steps"] or any(
        _get_current_draft(state["contracts"][step_id]) != _get_current_draft(previous_contracts[step_id])
        for step_id in step_ids
    ):
        reopen_plan(state)
    state["plan_steps"] = step_ids


def _store_draft(
    state: JsonObject, contract_id: str, draft: JsonObject, judgement_limit: int, judgement_count: int
) -> None:
    """Add `draft` to its contract. `judgement_limit` and `judgement_count` apply to a new contract only."""
    contracts = state["contracts"]
    if not (contract := contracts.get(contract_id)):
        version = create_version(draft, state["sequence_number"], state["round"])
        contracts[contract_id] = create_contract(contract_id, version, judgement_limit, judgement_count=judgement_count)
        return
    is_unchanged = draft | {"id": _get_current_draft(contract)["id"]} == contract["versions"][-1]["draft"]
    if not (is_at_round_limit(contract) or contract["is_deferred"] or (is_unchanged and not _has_objection(contract))):
        contracts[contract_id] = _append_version(state, contract, draft)


def _append_version(state: JsonObject, contract: JsonObject, draft: JsonObject) -> JsonObject:
    version = create_version(draft, state["sequence_number"], state["round"])
    return update_contract(contract, versions=[*contract["versions"], version])


def _get_current_draft(contract: JsonObject) -> Any:
    return (contract["ruling"] or contract["versions"][-1])["draft"]


def _has_objection(contract: JsonObject) -> bool:
    return contract["status"] == "open" and contract["versions"][-1]["judgement"] is not None


def _accepts_draft(finding: JsonObject) -> bool:
    if finding["ruling"]:
        return finding["ruling"]["severity"] in SERIOUS_SEVERITIES
    position = finding["positions"].get("local")
    is_held_serious = position and position["stance"] == "valid" and position["severity"] in SERIOUS_SEVERITIES
    return finding["status"] in ("open", "agreed") and bool(is_held_serious)


def _is_final(state: JsonObject, contract: JsonObject) -> bool:
    if contract["ruling"]:
        return bool(contract["ruling"]["sequence_number"] <= state["last_sent_sequence"])
    return bool(state["is_concluded"] and contract["status"] == "approved")


def _describe_latest_version(contract: JsonObject) -> str:
    *earlier_versions, version = contract["versions"]
    if not earlier_versions:
        return "contract drafted"
    is_unchanged = version["draft"] == earlier_versions[-1]["draft"]
    return "contract sent again unchanged" if is_unchanged else "contract redrafted"

"""The format 1 rules for an accepted reply. Functions modify the top-level keys and tables of `state` in place."""

from typing import Any

from codex_review.storage.format1.contracts import (
    apply_drafts,
    apply_judgements,
    create_log_change,
    is_plan_review,
    reopen_contract,
    reopen_plan,
    update_contract,
)
from codex_review.storage.format1.events import EMPTY_CITATION, JsonObject
from codex_review.storage.format1.findings import (
    SERIOUS_SEVERITIES,
    SEVERITIES,
    apply_position,
    create_finding,
    get_finding_id,
    get_id_sort_key,
    is_disputed,
    is_repeated_position,
    merge_findings,
    requires_turn,
    update_finding,
)


def append_log_entry(state: JsonObject, speaker: str, **values: Any) -> None:
    entry = {"speaker": speaker, "sequence_number": state["sequence_number"], "round": state["round"], "message": ""}
    entry |= {"changes": [], "questions": [], "is_blind": False, "is_answer": False, "is_done": True}
    state["log"] = [*state["log"], entry | values]


def create_finding_record(reported: JsonObject, side: str, citation: JsonObject, **values: Any) -> JsonObject:
    record = {key: reported[key] for key in ("id", "title", "severity", "why")}
    return record | {"side": side, "quote": reported.get("quote"), "citation": EMPTY_CITATION | citation} | values


def apply_reply(state: JsonObject, event: JsonObject, prompt_state: JsonObject) -> None:
    side, reply, is_blind = event["side"], event["reply"], bool(state["pending_blind_sides"])
    previously_agreed_ids = _get_agreed_ids(state)
    finding_changes = _add_findings(state, event) + _apply_positions(state, event)
    if is_plan_review(state) and not state["is_concluded"] and _get_agreed_ids(state) - previously_agreed_ids:
        reopen_plan(state)
    contract_changes = []
    if not is_blind and side == "local":
        contract_changes = apply_drafts(state, reply["contracts"])
    elif not is_blind:
        contract_changes = apply_judgements(state, reply["contract_positions"])
    questions = [question for question in reply["questions"] if question.strip()]
    append_log_entry(
        state,
        side,
        message=reply["message"],
        changes=finding_changes + contract_changes,
        questions=questions,
        is_blind=is_blind,
        is_answer=not is_blind and any(entry["questions"] for entry in _get_unread_entries(prompt_state, side)),
        is_done=reply["done"],
    )
    if is_blind:
        state["log"] = sorted(state["log"], key=lambda entry: entry["speaker"] != "local")
        state["pending_blind_sides"] = [pending for pending in state["pending_blind_sides"] if pending != side]
        return
    state["last_side"] = side
    has_debated = finding_changes or questions or not reply["done"] or _has_pending_debate(prompt_state, side)
    if has_debated and not state["is_concluded"]:
        state["finding_rounds"] = sorted({*state["finding_rounds"], state["round"]})
    if side == "codex" and contract_changes:
        state["contract_rounds"] = sorted({*state["contract_rounds"], state["round"]})


def _add_findings(state: JsonObject, event: JsonObject) -> list[JsonObject]:
    dismissed = [item for item in state["findings"].values() if item["status"] == "dismissed" and item["is_inherited"]]
    dismissed.sort(key=lambda item: (SEVERITIES.index(item["severity"]), get_id_sort_key(item)))
    dismissed_ids = {_compute_fingerprint(item["records"][0]): get_finding_id(item) for item in dismissed}
    changes = []
    for reported in event["reply"]["findings"]:
        record = create_finding_record(
            reported,
            event["side"],
            event["finding_citations"].get(reported["id"], {}),
            title=" ".join(reported["title"].split()),
            sequence_number=state["sequence_number"],
            round=state["round"],
            is_blind=bool(state["pending_blind_sides"]),
        )
        if dismissed_id := dismissed_ids.get(_compute_fingerprint(record)):
            state["aliases"][record["id"]] = dismissed_id
            changes.append(create_log_change(record["id"], f"repeats {dismissed_id}, which stays dismissed"))
            continue
        position = _create_position(state, event["side"], "valid", record["severity"], record["why"])
        _store_finding(state, apply_position(create_finding(record), position | {"is_initial": True}))
        changes.append(create_log_change(record["id"], f"raised as {record['severity']}"))
    return changes


def _apply_positions(state: JsonObject, event: JsonObject) -> list[JsonObject]:
    changes = []
    for reported in event["reply"]["positions"]:
        finding = get_finding(state, reported["id"])
        stance = "valid" if reported["stance"] == "duplicate" else reported["stance"]
        citation = event["position_citations"].get(reported["id"])
        position = _create_position(state, event["side"], stance, reported.get("severity"), reported["reason"])
        position |= {"citation": citation and EMPTY_CITATION | citation, "quote": reported.get("quote")}
        target_id = reported.get("duplicate_of") if reported["stance"] == "duplicate" else None
        if target_id and _can_merge(state, finding, target := get_finding(state, target_id)):
            description = _merge_duplicate(state, finding, target, position | {"duplicate_of": target_id})
        elif event["side"] in finding["pending_sides"] or not is_repeated_position(finding, position):
            description = _record_position(state, finding, position)
        else:
            continue
        changes.append(create_log_change(get_finding_id(finding), description, position["reason"]))
    return changes


def get_finding(state: JsonObject, finding_id: str) -> Any:
    return state["findings"][state["aliases"].get(finding_id, finding_id)]


def _record_position(state: JsonObject, finding: JsonObject, position: JsonObject) -> str:
    """Apply `position` and return its description for the log."""
    description: str = position["stance"]
    if finding["is_inherited"]:
        description = {"valid": "still there", "invalid": "fixed"}.get(description, "unsure")
    if position["severity"] and position["stance"] != "invalid":
        description += f", {position['severity']}"
    if state["is_concluded"] and finding["status"] != "open":
        _store_finding(state, update_finding(finding, position_history=[*finding["position_history"], position]))
        return f"{description} (only logged)"
    finding = apply_position(finding, position)
    if state["pending_blind_sides"] and finding["is_inherited"] and len(finding["positions"]) == 2:
        unresolved = (item["finding"] for item in state["start"]["inherited_findings"] if item["is_unresolved"])
        finding = update_finding(
            finding,
            position_history=sorted(finding["position_history"], key=lambda item: item["side"] != "local"),
            pending_sides=["local"] if finding["pending_sides"] else [],
            is_deferred=get_finding_id(finding) in {item["id"] for item in unresolved},
        )
    return description + _describe_status(state, _store_finding(state, finding))


def _can_merge(state: JsonObject, duplicate: JsonObject, target: JsonObject) -> bool:
    return not (
        duplicate is target
        or state["pending_blind_sides"]
        or state["is_concluded"]
        or (duplicate["ruling"] and target["ruling"])
        or any(finding["ruling"] and not finding["ruling"]["severity"] for finding in (duplicate, target))
    )


def _merge_duplicate(state: JsonObject, duplicate: JsonObject, target: JsonObject, position: JsonObject) -> str:
    """Merge `duplicate` and `target`, and return the description for the log."""
    merged = merge_findings(duplicate, target, position)
    merged_id, source_ids = get_finding_id(merged), [get_finding_id(target), get_finding_id(duplicate)]
    if contracts := [state["contracts"].pop(source_id) for source_id in source_ids if source_id in state["contracts"]]:
        contract = next((item for item in contracts if item["ruling"]), contracts[0])
        judgement_count = max(item["judgement_count"] for item in contracts)
        contract = update_contract(contract, id=merged_id, judgement_count=judgement_count)
        state["contracts"][merged_id] = reopen_contract(state, contract)
    for source_id in source_ids:
        del state["findings"][source_id]
    state["aliases"].update((record["id"], merged_id) for record in merged["records"][1:])
    status = _describe_status(state, _store_finding(state, merged))
    return f"duplicate of {position['duplicate_of']}, {position['severity']}{status}"


def _create_position(state: JsonObject, side: str, stance: str, severity: str | None, reason: str) -> JsonObject:
    position: JsonObject = {"side": side, "stance": stance, "severity": severity, "reason": reason}
    position |= {"sequence_number": state["sequence_number"], "round": state["round"]}
    return position | {"citation": None, "quote": None, "is_initial": False, "duplicate_of": None}


def _store_finding(state: JsonObject, finding: JsonObject) -> JsonObject:
    is_open = finding["debate_status"] == "open"
    if state["is_concluded"] and is_open and finding["severity"] in SERIOUS_SEVERITIES:
        finding = update_finding(finding, is_deferred=True)
    elif finding["is_deferred"] and not is_open:
        finding = update_finding(finding, is_deferred=False)
    state["findings"][get_finding_id(finding)] = finding
    return finding


def _describe_status(state: JsonObject, finding: JsonObject) -> str:
    if state["pending_blind_sides"] or finding["ruling"] or (finding["status"] == "open" and not is_disputed(finding)):
        return ""
    return " → disputed" if is_disputed(finding) else f" → {finding['status']}"


def _compute_fingerprint(record: JsonObject) -> tuple[str | None, str]:
    return record["citation"]["path"], record["title"].casefold()


def _get_agreed_ids(state: JsonObject) -> set[str]:
    agreed_findings = (finding for finding in state["findings"].values() if finding["status"] == "agreed")
    return {record["id"] for finding in agreed_findings for record in finding["records"]}


def _get_unread_entries(state: JsonObject, side: str) -> list[JsonObject]:
    last_received = state["agent_states"][side]["last_received_sequence"]
    return [entry for entry in state["log"] if entry["speaker"] != side and entry["sequence_number"] > last_received]


def _has_pending_debate(state: JsonObject, side: str) -> bool:
    if any(side in finding["pending_sides"] and requires_turn(finding) for finding in state["findings"].values()):
        return True
    own_entries = [entry for entry in state["log"] if entry["speaker"] == side]
    has_unread_messages = any(
        entry["questions"] or entry["is_answer"] or (entry["speaker"] == "user" and entry["message"])
        for entry in _get_unread_entries(state, side)
    )
    return not state["is_concluded"] and (has_unread_messages or bool(own_entries and not own_entries[-1]["is_done"]))

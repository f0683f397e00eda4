"""The format 1 rules for one finding. No function modifies its arguments."""

from typing import Any

from codex_review.storage.format1.events import JsonObject

SIDES = ("local", "codex")
SEVERITIES = ("critical", "major", "minor", "suggestion")
SERIOUS_SEVERITIES = ("critical", "major")
OTHER_SIDE = {"local": "codex", "codex": "local"}


def create_finding(record: JsonObject, **values: Any) -> JsonObject:
    finding = {
        "records": [record],
        "raised_by": [record["side"]],
        "position_history": [],
        "positions": {},
        "debate_status": "open",
        "pending_sides": [],
        "was_disputed": False,
        "repeated_position_count": 0,
        "is_inherited": False,
        "is_deferred": False,
        "ruling": None,
    }
    return update_finding(finding, **values)


def update_finding(finding: JsonObject, **values: Any) -> JsonObject:
    """Return `finding` with `values`, and with `status`, `severity` and `agreement` recomputed."""
    finding = finding | values
    if ruling := finding["ruling"]:
        finding["status"] = "agreed" if ruling["severity"] else "fixed" if ruling["is_fixed"] else "dismissed"
    else:
        finding["status"] = "unresolved" if finding["is_deferred"] else finding["debate_status"]
    severities = [position["severity"] for position in finding["positions"].values() if position["severity"]]
    max_severity = min(severities, key=SEVERITIES.index, default=finding["records"][0]["severity"])
    finding["severity"] = (ruling and ruling["severity"]) or max_severity
    finding["agreement"] = _get_agreement(finding) if finding["status"] == "agreed" else None
    return finding


def get_finding_id(finding: JsonObject) -> str:
    return str(finding["records"][0]["id"])


def get_id_sort_key(finding: JsonObject) -> tuple[str, int]:
    finding_id = get_finding_id(finding)
    return finding_id[:1], int(finding_id[1:])


def is_disputed(finding: JsonObject) -> bool:
    return finding["status"] == "open" and len(finding["positions"]) == len(SIDES)


def requires_turn(finding: JsonObject) -> bool:
    """Return whether `finding` is open, and not a minor finding that was raised after the blind reviews."""
    return finding["status"] == "open" and bool(
        finding["severity"] in SERIOUS_SEVERITIES or finding["is_inherited"] or finding["records"][0]["is_blind"]
    )


def is_repeated_position(finding: JsonObject, position: JsonObject) -> bool:
    previous = finding["positions"].get(position["side"])
    return bool(
        previous
        and previous["stance"] == position["stance"]
        and previous["severity"] == _resolve_severity(finding, position)
    )


def apply_position(finding: JsonObject, position: JsonObject) -> JsonObject:
    position = position | {"severity": _resolve_severity(finding, position)}
    is_repeated = is_repeated_position(finding, position) and not _has_new_citation(finding, position)
    other_side = OTHER_SIDE[position["side"]]
    other_position = finding["positions"].get(other_side)
    finding = update_finding(
        finding,
        positions=finding["positions"] | {position["side"]: position},
        position_history=[*finding["position_history"], position],
        repeated_position_count=finding["repeated_position_count"] + 1 if is_repeated else 0,
    )
    status = _compute_debate_status(finding, position, other_position)
    return update_finding(
        finding,
        debate_status=status,
        pending_sides=[other_side] if status == "open" else [],
        was_disputed=finding["was_disputed"] or (other_position is not None and status != "agreed"),
    )


def merge_findings(duplicate: JsonObject, target: JsonObject, position: JsonObject) -> JsonObject:
    first, second = sorted((duplicate, target), key=lambda item: (not item["is_inherited"], get_id_sort_key(item)))
    other_side = OTHER_SIDE[position["side"]]
    sources = [target] if is_disputed(target) else [duplicate, target]
    candidates = [source["positions"][other_side] for source in sources if other_side in source["positions"]]
    candidates.sort(key=lambda item: (item["stance"] == "valid", item["severity"] not in SERIOUS_SEVERITIES))
    history = target["position_history"] + duplicate["position_history"]
    merged = update_finding(
        first,
        records=first["records"] + second["records"],
        raised_by=[side for side in SIDES if side in duplicate["raised_by"] + target["raised_by"]],
        position_history=sorted(history, key=lambda item: (item["round"], item["duplicate_of"] is not None)),
        positions=first["positions"] | ({other_side: candidates[0]} if candidates else {}),
        was_disputed=duplicate["was_disputed"] or target["was_disputed"],
        ruling=duplicate["ruling"] or target["ruling"],
    )
    if target["status"] == "agreed" and position["severity"]:
        position = position | {"severity": min(position["severity"], target["severity"], key=SEVERITIES.index)}
    return apply_position(merged, position)


def _get_agreement(finding: JsonObject) -> str:
    if finding["ruling"]:
        return "ruled"
    if len(finding["positions"]) < len(SIDES):
        return "not debated"
    if finding["was_disputed"]:
        return "conceded"
    blind_sides = {record["side"] for record in finding["records"] if record["is_blind"]}
    return "both found" if len(blind_sides) == len(SIDES) else "confirmed"


def _compute_debate_status(finding: JsonObject, position: JsonObject, other_position: JsonObject | None) -> str:
    stances = (position["stance"], other_position and other_position["stance"])
    is_serious = position["severity"] in SERIOUS_SEVERITIES
    is_other_serious = other_position and other_position["severity"] in SERIOUS_SEVERITIES
    if stances == ("valid", "valid") and is_serious == is_other_serious:
        return "agreed"
    if stances == ("invalid", "invalid"):
        return "fixed" if finding["is_inherited"] else "withdrawn"
    if position["stance"] == "invalid" and finding["raised_by"] == [position["side"]] and not finding["is_inherited"]:
        return "withdrawn"
    return "open" if other_position is None or finding["severity"] in SERIOUS_SEVERITIES else "contested"


def _resolve_severity(finding: JsonObject, position: JsonObject) -> Any:
    if position["stance"] == "invalid":
        return None
    return position["severity"] or finding["positions"].get(position["side"], {}).get("severity")


def _has_new_citation(finding: JsonObject, position: JsonObject) -> bool:
    if not (citation := position["citation"]):
        return False
    known_citations = filter(None, (item["citation"] for item in finding["records"] + finding["position_history"]))
    return (citation["path"], citation["line"]) not in {(known["path"], known["line"]) for known in known_citations}

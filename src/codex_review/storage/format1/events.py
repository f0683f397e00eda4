"""Converts a format 1 event to format 2 keys."""

from typing import Any

type JsonObject = dict[str, Any]

EMPTY_CITATION = {"state": "none", "path": None, "line": None, "note": "", "first_line": 1, "code": "", "diff": ""}

_EVENT_KEYS = {
    "at": "timestamp",
    "earlier": "previous_review_id",
    "carried": "inherited_findings",
    "faults": "validation_errors",
    "raw": "raw_reply",
    "looked": "has_read_files",
    "fixed": "is_fixed",
    "contract": "is_contract",
}
_SCOPE_KEYS = {
    "workdir": "working_directory",
    "hidden": "hidden_files",
    "left_out": "excluded_files",
    "exposed": "exposed_paths",
}
_INHERITED_FINDING_KEYS = {
    "contract_ruled": "is_contract_ruled",
    "unresolved": "is_unresolved",
    "dismissed": "dismissal_reason",
}
_EVENT_DEFAULTS: dict[str, JsonObject] = {
    "started": {"carried": []},
    "replied": {"finding_citations": {}, "position_citations": {}},
    "ruled": {"reason": "", "fixed": False},
    "contract_ruled": {"text": ""},
    "ruling_undone": {"contract": False},
    "resumed": {"idle_timeout": None},
    "plan_decided": {"text": ""},
}


def convert_event(stored_event: JsonObject) -> JsonObject:
    event = _rename_keys({"at": 0, **_EVENT_DEFAULTS.get(stored_event["type"], {}), **stored_event}, _EVENT_KEYS)
    if event["type"] == "started":
        defaults = {"contract": None, "contract_ruled": False, "unresolved": False, "dismissed": None}
        event["format"] = 2
        event["scope"] = _rename_keys(event["scope"], _SCOPE_KEYS)
        event["inherited_findings"] = [
            _rename_keys(defaults | item, _INHERITED_FINDING_KEYS) for item in event["inherited_findings"]
        ]
    return event


def _rename_keys(value: JsonObject, new_keys: dict[str, str]) -> JsonObject:
    return {new_keys.get(key, key): item for key, item in value.items()}

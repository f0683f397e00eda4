"""The format 1 reducer, on states that are JSON objects with format 2 keys."""

from collections.abc import Sequence

from codex_review.storage.format1.contracts import create_contract, create_version, get_active_contracts
from codex_review.storage.format1.decisions import apply_decision
from codex_review.storage.format1.events import JsonObject
from codex_review.storage.format1.findings import SIDES, create_finding, requires_turn, update_finding
from codex_review.storage.format1.replies import apply_reply, create_finding_record

_MUTABLE_TABLE_KEYS = ("findings", "aliases", "contracts", "agent_states")


def create_initial_state(start: JsonObject) -> JsonObject:
    agent_state: JsonObject = {
        "conversation": None,
        "has_initial_prompt": False,
        "last_received_sequence": 0,
        "turn": None,
        "was_interrupted": False,
        "failure": None,
        "call_count": 0,
        "token_count": 0,
        "cost": None,
        "turn_rounds": [],
    }
    state = {
        "start": start,
        "round_limit": start["settings"]["max_rounds"],
        "sequence_number": 1,
        "findings": {},
        "aliases": {},
        "contracts": {},
        "plan_steps": [],
        "log": [],
        "agent_states": dict.fromkeys(SIDES, agent_state),
        "pending_blind_sides": list(SIDES),
        "round": 1,
        "last_side": "codex",
        "finding_rounds": [1],
        "contract_rounds": [],
        "last_sent_sequence": 1,
        "is_paused": False,
        "is_concluded": False,
        "is_finished": False,
        "is_stopped": False,
        "plan_verdict": None,
        "notices": [],
        "changed_files": [],
        "elapsed_seconds": 0,
        "outcome": "stopped",
    }
    for inherited in start["inherited_findings"]:
        _add_inherited_finding(state, inherited)
    return state


def apply_event(state_history: Sequence[JsonObject], event: JsonObject, previous_timestamp: float) -> JsonObject:
    """Return the state after `event`. `state_history` holds the state after each earlier event and is not modified."""
    previous = state_history[-1]
    state: JsonObject = previous | {key: dict(previous[key]) for key in _MUTABLE_TABLE_KEYS}
    state["sequence_number"] += 1
    has_active_turn = any(agent_state["turn"] for agent_state in state["agent_states"].values())
    if has_active_turn and not state["is_stopped"] and event["type"] != "resumed":
        state["elapsed_seconds"] += max(event["timestamp"] - previous_timestamp, 0)
    match event["type"]:
        case "paused":
            state["is_paused"] = True
        case "stopped":
            state["is_stopped"] = True
        case "finished":
            _finish_review(state)
        case "notice":
            state["notices"] = list(dict.fromkeys([*state["notices"], event["text"]]))
        case "files_changed":
            state["changed_files"] = list(dict.fromkeys(state["changed_files"] + event["paths"]))
        case "replied" | "reply_rejected":
            _apply_response(state, event, state_history)
        case "turn_started" | "conversation_opened" | "conversation_lost" | "turn_failed":
            _apply_turn_event(state, event)
        case _:
            apply_decision(state, event)
    return state | {"outcome": _compute_outcome(state)}


def _add_inherited_finding(state: JsonObject, inherited: JsonObject) -> None:
    author = "codex" if "codex" in inherited["raised_by"] else "local"
    record = create_finding_record(
        inherited["finding"], author, inherited["citation"], sequence_number=0, round=0, is_blind=False
    )
    reason = inherited["dismissal_reason"]
    ruling = None if reason is None else {"severity": None, "reason": reason, "is_fixed": False, "sequence_number": 0}
    state["findings"][record["id"]] = create_finding(
        record, raised_by=inherited["raised_by"], pending_sides=list(SIDES), is_inherited=True, ruling=ruling
    )
    if draft := inherited["contract"]:
        version, contract_ruling = create_version(draft, 0, 0), None
        if inherited["is_contract_ruled"]:
            contract_ruling = {"choice": "own", "draft": draft, "sequence_number": 0}
        else:
            version["judgement"] = {"id": draft["id"], "stance": "agree", "reason": "", "sketch": None}
        limit = state["start"]["settings"]["contract_rounds"]
        state["contracts"][record["id"]] = create_contract(record["id"], version, limit, ruling=contract_ruling)


def _apply_turn_event(state: JsonObject, event: JsonObject) -> None:
    agent_state = state["agent_states"][event["side"]] = dict(state["agent_states"][event["side"]])
    match event["type"]:
        case "turn_started":
            if not state["pending_blind_sides"]:
                last_round = max(entry["round"] for entry in state["log"] if entry["speaker"] != "user")
                state["round"] = last_round + (event["side"] == "codex" or state["last_side"] == "local")
                state.update(last_sent_sequence=state["sequence_number"], is_finished=False)
            turn = {"prompt_state": state["sequence_number"], "start_time": event["timestamp"]}
            agent_state["turn"] = turn | {"rejection_count": 0, "validation_errors": [], "has_read_files": False}
        case "conversation_opened":
            agent_state["conversation"] = {"id": event["id"], "tokens": 0, "cost": None}
        case "conversation_lost":
            turn = agent_state["turn"] and agent_state["turn"] | {"validation_errors": [], "has_read_files": False}
            agent_state.update(conversation=None, has_initial_prompt=False, turn=turn)
        case "turn_failed":
            if event["failure"]["kind"] == "context":
                agent_state.update(conversation=None, has_initial_prompt=False)
            agent_state.update(turn=None, was_interrupted=True, failure={"stderr": ""} | event["failure"])


def _apply_response(state: JsonObject, event: JsonObject, state_history: Sequence[JsonObject]) -> None:
    agent_state = state["agent_states"][event["side"]] = dict(state["agent_states"][event["side"]])
    if not (turn := agent_state["turn"]):
        raise ValueError(f"{event['side']} replied out of turn")
    _add_usage(agent_state, {"tokens": 0, "cost": None} | event["conversation"])
    if event["type"] == "reply_rejected":
        agent_state["turn"] = turn | {
            "rejection_count": turn["rejection_count"] + 1,
            "validation_errors": event["validation_errors"],
            "has_read_files": turn["has_read_files"] or event["has_read_files"],
        }
        return
    agent_state["turn_rounds"] = [*agent_state["turn_rounds"], state["round"]]
    last_received = 0 if state["pending_blind_sides"] else turn["prompt_state"]
    agent_state.update(turn=None, was_interrupted=False, has_initial_prompt=True, last_received_sequence=last_received)
    apply_reply(state, event, state_history[turn["prompt_state"] - 1])


def _add_usage(agent_state: JsonObject, conversation: JsonObject) -> None:
    previous = agent_state["conversation"]
    if not previous or previous["id"] != conversation["id"]:
        previous = {"tokens": 0, "cost": None}
    if conversation["cost"] is not None:
        agent_state["cost"] = (agent_state["cost"] or 0) + max(conversation["cost"] - (previous["cost"] or 0), 0)
    agent_state["token_count"] += max(conversation["tokens"] - previous["tokens"], 0)
    agent_state["call_count"] += 1
    agent_state["conversation"] = conversation


def _finish_review(state: JsonObject) -> None:
    if state["pending_blind_sides"] or any(map(requires_turn, state["findings"].values())):
        raise ValueError("the review ends before the debate does")
    for finding_id, finding in state["findings"].items():
        if finding["status"] == "open":
            state["findings"][finding_id] = update_finding(finding, debate_status="agreed", pending_sides=[])
    state["is_finished"] = True


def _compute_outcome(state: JsonObject) -> str:
    if not state["is_finished"]:
        return "failed" if any(agent_state["failure"] for agent_state in state["agent_states"].values()) else "stopped"
    items = [*state["findings"].values(), *get_active_contracts(state).values()]
    return "unresolved" if any(item["status"] == "unresolved" for item in items) else "consensus"

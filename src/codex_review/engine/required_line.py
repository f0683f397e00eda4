"""Formats the last line of every prompt, which lists the items that the reply must contain."""

import json
from collections.abc import Iterable
from pathlib import Path

from codex_review.debate.phase import ReviewPhase
from codex_review.debate.scheduler import (
    get_pending_work,
    get_questioned_findings,
    get_requested_contract_ids,
    get_requested_reproduction_ids,
)
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CONTRACT_DRAFTER, CONTRACT_JUDGE, Side
from codex_review.debate.validation import get_next_finding_id


def format_required_line(state: ReviewState, side: Side, page_paths: Iterable[Path] = ()) -> str:
    """`state` is the prompt state of the turn. `page_paths` are the absolute paths of the pages to read."""
    contract_ids = get_requested_contract_ids(state, side)
    required = {
        "phase": "blind" if state.phase is ReviewPhase.BLIND else "debate",
        "side": side,
        "round": state.round,
        "next_finding_id": get_next_finding_id(state, side),
        "read": [str(path) for path in page_paths],
        "positions": [finding.id for finding in get_pending_work(state, side).findings],
        "contracts": contract_ids if side == CONTRACT_DRAFTER else [],
        "contract_positions": contract_ids if side == CONTRACT_JUDGE else [],
    }
    if reproduction_ids := get_requested_reproduction_ids(state, side):
        required["reproductions"] = reproduction_ids
    if questioned_findings := get_questioned_findings(state, side):
        required["answers"] = [finding.id for finding in questioned_findings]
    return json.dumps({"required": required}, ensure_ascii=False)

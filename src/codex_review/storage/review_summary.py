"""The summary of a review: one row of `codex-review list`."""

# `list` needs these modules, which import pydantic, only if a summary.json is missing or damaged.
__lazy_modules__ = ["codex_review.debate.state", "codex_review.debate.verdict", "codex_review.storage.journal"]

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.verdict import format_status_counts
from codex_review.errors import InvalidInputError
from codex_review.forges import ForgeName
from codex_review.storage.journal import read_journal


@dataclass(frozen=True)
class ReviewSummary:
    """Cached in summary.json. `summarize_journal` recomputes it from the journal."""

    id: str
    root: str
    started: float
    mode: str
    scope: str
    status: str
    result: str
    branch: str | None = None
    pull_request_number: int | None = None
    forge: ForgeName | None = None
    commit: str | None = None
    """The reviewed commit, or the commit on which the uncommitted work is based."""
    cost: float | None = None
    """The total in US dollars of the sides that report a cost."""
    previous_review_id: str | None = None
    reused: float | None = None
    """When a later run last returned this result."""
    content_key: str = ""

    @property
    def last_used(self) -> float:
        return self.reused or self.started


def encode_summary(summary: ReviewSummary) -> dict[str, Any]:
    """Return the object that summary.json stores and `list --format json` prints."""
    return {
        "id": summary.id,
        "root": summary.root,
        "started": summary.started,
        "mode": summary.mode,
        "scope": summary.scope,
        "status": summary.status,
        "result": summary.result,
        "branch": summary.branch,
        "pull_request": summary.pull_request_number,
        "forge": summary.forge,
        "commit": summary.commit,
        "cost": summary.cost,
        "recheck_of": summary.previous_review_id if summary.mode == "recheck" else None,
        "previous_review": summary.previous_review_id,
        "reused": summary.reused,
        "content_key": summary.content_key,
    }


def decode_summary(data: Any) -> ReviewSummary:
    return ReviewSummary(
        id=data["id"],
        root=data["root"],
        started=float(data["started"]),
        mode=data["mode"],
        scope=data["scope"],
        status=data["status"],
        result=data["result"],
        branch=data["branch"],
        pull_request_number=data["pull_request"],
        forge=data["forge"],
        commit=data["commit"],
        reused=None if data.get("reused") is None else float(data["reused"]),
        content_key=data.get("content_key", ""),
        cost=None if data["cost"] is None else float(data["cost"]),
        previous_review_id=data["previous_review"],
    )


def summarize_review(state: ReviewState) -> ReviewSummary:
    start = state.start
    has_ended = state.phase is ReviewPhase.FINISHED or state.is_stopped or (state.failures and not state.active_sides)
    status = state.outcome if has_ended else "paused" if state.phase is ReviewPhase.PAUSED else "running"
    coverage = "incomplete coverage" if state.is_finished and state.has_unread_pages else ""
    result = ", ".join(filter(None, (state.plan_verdict, format_status_counts(state), coverage)))
    costs = [agent_state.cost for agent_state in state.agent_states.values() if agent_state.cost is not None]
    return ReviewSummary(
        start.id,
        start.scope.root,
        start.timestamp,
        start.mode,
        start.scope.label,
        status,
        result,
        branch=_get_branch(state),
        pull_request_number=start.scope.pull_request_number,
        forge=start.scope.forge,
        commit=start.scope.head or start.scope.base,
        cost=sum(costs) if costs else None,
        previous_review_id=start.previous_review_id,
        reused=state.reused_timestamp,
        content_key=start.content_key,
    )


def summarize_journal(journal_path: Path) -> ReviewSummary:
    """Summarize the last state in `journal_path`. A damaged journal has the status "unreadable"."""
    try:
        return summarize_review(read_journal(journal_path)[-1])
    except InvalidInputError as error:
        review_directory = journal_path.parent
        modified_time = review_directory.stat().st_mtime
        return ReviewSummary(review_directory.name, "", modified_time, "", "", "unreadable", str(error))


def _get_branch(state: ReviewState) -> str | None:
    """A format 1 scope has the branch only in its label, "BRANCH vs BASE". A detached HEAD has a hash there."""
    scope = state.start.scope
    if scope.branch or scope.kind != "branch":
        return scope.branch
    name = scope.label.partition(" ")[0]
    return None if name == (scope.head or "")[:8] else name

"""Finds the review that a review of a branch or a pull request continues."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from codex_review.debate.events import Started
from codex_review.debate.reviewer_changes import list_assignments
from codex_review.debate.state import ReviewState
from codex_review.debate.types import AUTHORS, SIDES, Author
from codex_review.debate.validation import get_last_finding_number
from codex_review.engine.review_keys import compute_options_key
from codex_review.errors import InvalidInputError
from codex_review.git.command import Git
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from codex_review.storage.review_summary import ReviewSummary
from codex_review.workspace.manifest import load_manifest
from codex_review.workspace.workspace import Workspace


@dataclass(frozen=True)
class ChainLookup:
    previous_state: ReviewState | None = None
    """The review to continue. None for a full review."""
    last_finding_numbers: dict[Author, int] = field(default_factory=dict)
    notice: str = ""
    """Why the latest review of the chain is not continued."""


def get_chain_key(workspace: Workspace) -> str:
    """Return what the reviews of one chain have in common besides the repository, or "" if there is no chain."""
    scope = workspace.scope
    if scope.pull_request_number is not None:
        subject = f"{scope.forge} {scope.pull_request_number}"
    elif scope.kind == "branch" and scope.branch:
        subject = f"branch {scope.branch}"
    else:
        return ""
    return "\n".join((subject, *workspace.scope_paths))


def find_previous_review(start: Started, workspace: Workspace, *, is_full: bool = False) -> ChainLookup:
    """Look up the latest finished review of the chain of `start`. Numbering continues even if that review does not."""
    states: list[ReviewState] = []
    previous_state, notice = None, ""
    for summary in _list_candidates(start, workspace) if start.chain_key else ():
        try:
            state = read_final_state(summary.id)
            if state.start.chain_key != start.chain_key:
                continue
            states.append(state)
            # A recheck reviews the working tree, whose fixes a pull request may not have.
            if not state.is_finished or (state.start.mode == "recheck" and start.scope.kind != "branch"):
                continue
            notice = notice or _describe_obstacle(state, start, workspace)
        except InvalidInputError:
            if summary.status not in ("failed", "stopped", "interrupted"):
                notice = notice or f"review {summary.id} is damaged"
            continue
        if not (notice or is_full):
            previous_state = state
        break
    numbers = _merge_finding_numbers(states)
    if states and states[-1].reused_timestamp:  # reviews that started after it may have assigned IDs
        numbers = {author: max(numbers[author], last) for author, last in get_last_finding_numbers(states[-1]).items()}
    notice = f"This is a full review: {notice}." if notice and not is_full else ""
    return ChainLookup(previous_state, numbers, notice)


def get_last_finding_numbers(state: ReviewState) -> dict[Author, int]:
    """Return the highest finding number of each author in `state` and in the reviews that are linked to it."""
    states = {state.start.id: state}
    # A format 1 recheck did not record these numbers, so read its predecessors if they are still stored.
    with suppress(InvalidInputError):
        earlier = state.start
        while not earlier.last_finding_numbers and (previous_id := earlier.previous_review_id) not in (None, *states):
            states[str(previous_id)] = read_final_state(str(previous_id))
            earlier = states[str(previous_id)].start
    for summary in reversed(review_store.list_summaries(None)):
        is_same_branch = state.start.chain_key and _is_same_subject(summary, state.start)
        if summary.started > state.start.timestamp and (summary.previous_review_id in states or is_same_branch):
            with suppress(InvalidInputError):
                later = read_final_state(summary.id)
                if later.start.previous_review_id in states or later.start.scope.root == state.start.scope.root:
                    states[summary.id] = later
    return _merge_finding_numbers(list(states.values()))


def get_review_directory(review_id: str) -> Path:
    return review_store.get_reviews_directory() / review_id


def read_final_state(review_id: str) -> ReviewState:
    return read_journal(get_review_directory(review_id) / review_store.JOURNAL_FILE_NAME)[-1]


def _list_candidates(start: Started, workspace: Workspace) -> Iterator[ReviewSummary]:
    """Yield this repository's reviews with the branch or request of `start`, and their rechecks, last used first."""
    summaries: dict[str, ReviewSummary] = {}
    for summary in reversed(review_store.list_summaries(None)):
        if _is_same_subject(summary, start) or summary.previous_review_id in summaries:
            summaries[summary.id] = summary
    for summary in sorted(summaries.values(), key=lambda item: item.last_used, reverse=True):
        root = Path(summary.root)
        if summary.root == start.scope.root or (
            root.is_dir() and Git(root).find_common_directory() == workspace.git_directory
        ):
            yield summary


def _is_same_subject(summary: ReviewSummary, start: Started) -> bool:
    return (summary.branch, summary.pull_request_number) == (start.scope.branch, start.scope.pull_request_number)


def _describe_obstacle(state: ReviewState, start: Started, workspace: Workspace) -> str:
    """Return why `start` cannot continue `state`, or "". Raises InvalidInputError if its manifest is missing."""
    previous, directory = state.start, get_review_directory(state.start.id)
    load_manifest(directory)
    if not _has_same_options(state, start, workspace):
        return f"review {previous.id} had other options"
    if start.scope.kind == "branch" and not workspace.has_work_of(previous.scope, directory):
        return f"the branch no longer has the work of review {previous.id}"
    return ""


def _has_same_options(state: ReviewState, start: Started, workspace: Workspace) -> bool:
    """After a reviewer change, each agent of `start` may be any that the same side had in `state`."""
    if not state.reviewer_changes:
        return state.start.options_key == start.options_key
    agents = {side: [item.settings for item in list_assignments(state, side)] for side in SIDES}
    if any(start.settings.get_agent_settings(side) not in agents[side] for side in SIDES):
        return False
    settings = start.settings.replace_agents({side: agents[side][0] for side in SIDES})
    return state.start.options_key == compute_options_key(start.model_copy(update={"settings": settings}), workspace)


def _merge_finding_numbers(states: list[ReviewState]) -> dict[Author, int]:
    if not states:
        return {}
    return {author: max(get_last_finding_number(state, author) for state in states) for author in AUTHORS}

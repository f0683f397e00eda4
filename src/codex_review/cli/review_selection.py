"""Selects the review that `recheck`, `implement`, `patch` or `resume` acts on when the user gives no ID."""

__lazy_modules__ = ["codex_review.debate.state", "codex_review.git.command", "codex_review.storage.journal"]

import math
from collections.abc import Callable
from pathlib import Path

from codex_review.cli.console import get_current_directory, write_stderr
from codex_review.debate.state import ReviewState
from codex_review.engine.options import ResumeOptions
from codex_review.git.command import find_project_root
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from codex_review.text import collapse_whitespace, replace_control_characters


def select_review(id_prefix: str | None, is_candidate: Callable[[ReviewState], bool], action: str) -> Path:
    """Return the directory of the review with `id_prefix`, or else of this checkout's latest candidate.

    A review with a finished recheck is superseded and is no candidate. Without a candidate, the latest review is
    returned, so that the command's own error says why it cannot `action` that review.
    """
    if id_prefix is not None:
        return review_store.find_review(id_prefix)
    root = find_project_root(get_current_directory())
    superseded_ids = set()
    max_start_time = math.inf
    for index, summary in enumerate(review_store.list_summaries_by_last_use(root)):
        review_directory = review_store.get_reviews_directory() / summary.id
        state = read_journal(review_directory / review_store.JOURNAL_FILE_NAME)[-1]
        if summary.id not in superseded_ids and summary.started <= max_start_time and is_candidate(state):
            if index:
                scope_label = collapse_whitespace(replace_control_characters(summary.scope))
                write_stderr(
                    f"codex-review: Using review {summary.id} ({scope_label}): later reviews have nothing to {action}."
                )
            return review_directory
        if summary.reused and state.start.scope.kind != "staged":  # reviews in between are of content that was undone
            max_start_time = min(max_start_time, summary.started)
        if state.is_finished or summary.id in superseded_ids:
            superseded_ids.add(state.start.previous_review_id)
    return review_store.find_latest_review(root)


def is_recheck_candidate(state: ReviewState) -> bool:
    return not state.is_plan and (
        state.has_findings_to_recheck or state.has_unread_pages if state.is_finished else _has_partial_results(state)
    )


def is_implement_candidate(state: ReviewState) -> bool:
    if not state.is_finished:
        return state.is_plan or _has_partial_results(state)
    return state.are_contracts_skipped or (bool(state.settled_contracts) and state.plan_verdict != "rejected")


def is_patch_candidate(state: ReviewState) -> bool:
    return not state.is_plan and is_implement_candidate(state)


def is_resume_candidate(options: ResumeOptions, state: ReviewState) -> bool:
    if options.plan_verdict:
        return state.is_plan
    if options.rules:
        return all(state.get_finding(item_id) or item_id in state.contracts for item_id, _ in options.rules)
    if options.findings:  # only the empty review of a commit hook is skipped
        return not state.is_plan and bool(state.findings or state.start.scope.kind != "staged")
    if options.questions:
        return all(state.get_finding(question.finding_id) for question in options.questions)
    if options.contracts:
        return state.are_contracts_skipped or not (state.is_finished or state.start.settings.contracts)
    if options.more_rounds:
        return state.outcome != "consensus"
    if options.note is not None and (state.findings or state.start.scope.kind != "staged"):
        return True  # a note reopens any review; only the empty review of a commit hook is skipped
    return state.outcome != "consensus" or (state.is_plan and not state.plan_verdict)


def _has_partial_results(state: ReviewState) -> bool:
    """A review with findings is selected even if it is unfinished, so that its findings are not skipped."""
    return bool(state.get_findings_by_status("open", "agreed", "unresolved"))

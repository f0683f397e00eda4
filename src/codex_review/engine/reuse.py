"""Returns the stored result of a review with the same base, snapshot and options."""

import time
from contextlib import ExitStack, suppress
from pathlib import Path

from codex_review.debate import events as ev
from codex_review.debate.reducer import apply_event
from codex_review.debate.state import ReviewState
from codex_review.engine.chain import read_final_state
from codex_review.engine.dismissals import are_dismissals_current
from codex_review.engine.recorder import Recorder, ReportRenderer
from codex_review.engine.resume import discard_conversations
from codex_review.engine.session import Session
from codex_review.errors import InvalidInputError, translate_storage_errors
from codex_review.git.object_store import ObjectStore
from codex_review.storage import review_store
from codex_review.storage.journal import JournalReader, open_journal_writer, read_journal
from codex_review.storage.review_summary import ReviewSummary
from codex_review.workspace.manifest import load_manifest, save_manifest


def find_reusable_review(start: ev.Started) -> Path | None:
    """Return the directory of the review that can replace `start`.

    Only the latest review with the same key is considered, so that an older pass cannot hide its findings.
    """
    summaries = review_store.list_summaries(None) if start.content_key else []
    matches = (item for item in summaries if (item.content_key, item.root) == (start.content_key, start.scope.root))
    if summary := _select_match(list(matches), start):
        directory = review_store.get_reviews_directory() / summary.id
        with suppress(InvalidInputError):  # a damaged review is not reused
            load_manifest(directory)
            if _is_reusable(read_journal(directory / review_store.JOURNAL_FILE_NAME), start):
                return directory
    return None


def copy_result(directory: Path, start: ev.Started) -> list[ReviewState] | None:
    """Return the history of the review in `directory` under the ID and the scope of `start`.

    Return None if that review is of the same branch or request, and so is reused in place.
    """
    state_history = read_journal(directory / review_store.JOURNAL_FILE_NAME)
    if not (_has_other_subject(state_history[-1].start, start) and _is_reusable(state_history, start)):
        return None
    state_history = discard_conversations(state_history)
    event = _create_reused_event(state_history[-1].start, start)
    event = event.model_copy(update={"id": start.id, "scope": start.scope, "chain_key": start.chain_key})
    return [*state_history, apply_event(state_history[-1], event)]


def reuse_review(
    session: Session, start: ev.Started, directory: Path, render_report: ReportRenderer, resources: ExitStack
) -> Recorder | None:
    """Publish the review in `directory` as the result of `start`. Return None if it has ceased to be reusable.

    Its lock and its journal stay open until `resources` is closed. Raises ReviewLockedError.
    """
    with ExitStack() as stack:
        stack.enter_context(review_store.lock_review(directory))
        reader = JournalReader(directory / review_store.JOURNAL_FILE_NAME)
        state_history = reader.read_new_states()
        if not _is_reusable(state_history, start):
            return None
        with translate_storage_errors(f"write to {directory}"):
            # After an amend or in a fresh clone, the repository may lack the commits that the stored manifest names.
            new_directory, store = directory.with_name(start.id), ObjectStore(directory)
            store.copy_objects_from(ObjectStore(new_directory))
            save_manifest(load_manifest(new_directory), store)
        journal = stack.enter_context(open_journal_writer(reader.path, reader.offset))
        recorder = Recorder(session, directory, journal, state_history[-1], render_report)
        session.resumed_state_count = len(state_history)
        recorder.publish_history(state_history)
        recorder.record_event(_create_reused_event(recorder.state.start, start))
        resources.push(stack.pop_all())
        return recorder


def publish_locked_review(session: Session, start: ev.Started, directory: Path) -> bool:
    """Like `reuse_review` for a review that another process has open, but write nothing. Return whether it applies."""
    state_history = read_journal(directory / review_store.JOURNAL_FILE_NAME)
    if not _is_reusable(state_history, start):
        return False
    state = state_history[-1]
    session.review_directory, session.resumed_state_count = directory, len(state_history)
    session.publish_states(*state_history, apply_event(state, _create_reused_event(state.start, start)))
    return True


def _select_match(matches: list[ReviewSummary], start: ev.Started) -> ReviewSummary | None:
    """Prefer the review that `start` continues to a later copy of it, which is of another branch or request."""
    previous = next((item for item in matches if item.id == start.previous_review_id), None)
    if previous and previous.started == matches[0].started:
        return previous
    return matches[0] if matches else None


def _is_reusable(state_history: list[ReviewState], start: ev.Started) -> bool:
    state = state_history[-1]
    if not state.is_finished or state.has_unread_pages or state.changed_files or state.start.settings.is_demo:
        return False
    if state.reviewer_changes:
        return False  # its keys are those of the original agents
    if _has_other_subject(state.start, start):
        if start.previous_review_id or any(start.last_finding_numbers.values()):
            return False  # a copy would lack the open findings or the numbering of the chain of `start`
    elif not _can_replace_previous_review(state, start):
        return False
    if start.scope.exposed_paths and any(isinstance(item.event, ev.Resumed) for item in state_history):
        return False  # a resume copies the exposed files again, so the agents may have read other content
    return are_dismissals_current(state, start)


def _has_other_subject(stored_start: ev.Started, start: ev.Started) -> bool:
    """A review stays in its chain, so `publish` would post it to the request of that chain."""
    if not stored_start.chain_key:
        return False
    if start.chain_key:
        return stored_start.chain_key != start.chain_key
    return stored_start.scope.pull_request_number is not None or stored_start.scope.branch != start.scope.branch


def _can_replace_previous_review(state: ReviewState, start: ev.Started) -> bool:
    """Return whether `state` has the numbering and every open finding of the chain that `start` continues."""
    if state.start.chain_key and not start.chain_key:
        # Reuse would make `state` the latest of its chain, so it must be that already.
        summaries = review_store.list_summaries(None)
        last_used = state.reused_timestamp or state.start.timestamp
        return not any(item.branch == state.start.scope.branch and item.last_used > last_used for item in summaries)
    if start.previous_review_id in (None, state.start.id):
        return True
    if state.start.chain_key != start.chain_key:
        return False
    return _get_open_ids(read_final_state(str(start.previous_review_id))) <= _get_open_ids(state)


def _get_open_ids(state: ReviewState) -> set[str]:
    return {finding.id for finding in state.get_findings_by_status("agreed", "unresolved")}


def _create_reused_event(stored_start: ev.Started, start: ev.Started) -> ev.Reused:
    """The review takes the scope of `start`, unless that would remove it from its chain."""
    scope, chain_key = start.scope, start.chain_key
    if stored_start.chain_key not in ("", chain_key):
        scope = stored_start.scope.model_copy(update={"unreviewed_commits": scope.unreviewed_commits})
        chain_key = stored_start.chain_key
    # `resume --contracts` may have added contracts to the stored review.
    settings = stored_start.settings.model_copy(
        update=start.settings.model_dump(include={"fail_on", "jobs", "idle_timeout", "test_timeout"})
    )
    is_trusted = stored_start.is_trusted and start.is_trusted
    return ev.Reused(
        timestamp=time.time(),
        id=stored_start.id,
        scope=scope,
        settings=settings,
        chain_key=chain_key,
        is_trusted=is_trusted,
    )

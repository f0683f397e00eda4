"""The worker functions of `show` and `replay`."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty

from codex_review.engine.messages import TakeoverRequested
from codex_review.engine.session import Session
from codex_review.errors import ReviewError
from codex_review.storage import review_store
from codex_review.storage.journal import JournalReader, read_journal
from codex_review.storage.review_summary import summarize_review

_POLL_INTERVAL_SECONDS = 0.2
_MAX_ACTIVITY_BYTES = 64 * 1024


def follow_review(session: Session, review_directory: Path, resume: Callable[[], None] | None = None) -> None:
    """Publish the states and activity of a review that another process may be running.

    Returns when `session` is stopped or, if it is not interactive, when the review is no longer in progress.
    A takeover request calls `resume`, which runs the review in `session`.
    """
    session.review_directory = review_directory
    reader = JournalReader(review_directory / review_store.JOURNAL_FILE_NAME)
    activity_path = review_directory / review_store.ACTIVITY_FILE_NAME
    activity_offset = 0
    while True:
        was_running = session.is_running
        session.is_running = review_store.is_review_locked(review_directory)
        new_states = reader.read_new_states()
        if new_states or was_running != session.is_running:
            session.publish_states(*new_states)
        activity_offset = _forward_activity(session, activity_path, activity_offset)
        if not session.is_interactive and not _is_in_progress(session):
            return
        if _wait_for_takeover_request(session) and resume:
            _take_over(session, resume)
        if session.stop_event.is_set() or session.is_writable:
            return


def load_journal(session: Session, journal_path: Path) -> None:
    session.publish_states(*read_journal(journal_path))


def _wait_for_takeover_request(session: Session) -> bool:
    """Return False after _POLL_INTERVAL_SECONDS, or on any other message."""
    try:
        return isinstance(session.command_queue.get(timeout=_POLL_INTERVAL_SECONDS), TakeoverRequested)
    except Empty:
        return False


def _take_over(session: Session, resume: Callable[[], None]) -> None:
    """Call `resume`. An error that occurs before `session` is writable only refuses the takeover."""
    try:
        resume()
    except ReviewError as error:
        if session.is_writable:
            raise
        is_locked = isinstance(error, review_store.ReviewLockedError)
        session.takeover_error = "Another process has the review open." if is_locked else str(error)
        session.on_change()


def _is_in_progress(session: Session) -> bool:
    return session.is_running and summarize_review(session.state_history[-1]).status in ("running", "paused")


def _forward_activity(session: Session, path: Path, offset: int) -> int:
    """Report the complete lines after `offset` in the last _MAX_ACTIVITY_BYTES of `path`. Return the next offset."""
    with suppress(OSError), path.open("rb") as file:
        offset = file.seek(max(offset, path.stat().st_size - _MAX_ACTIVITY_BYTES))
        for line in file:
            if line.endswith(b"\n"):
                offset += len(line)
                with suppress(ValueError, TypeError, KeyError):  # the seek may end in the middle of a line
                    record = json.loads(line)
                    session.report_activity(
                        record["side"], record["kind"], record["text"], record["at"], record.get("shard")
                    )
    return offset

"""Records an event: applies it to the state, appends it to the journal, and only then publishes the new state."""

import json
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codex_review.agents.protocol import ActivityKind
from codex_review.debate import events as ev
from codex_review.debate.reducer import apply_event
from codex_review.debate.state import ReviewState
from codex_review.debate.types import Side
from codex_review.engine.dismissals import record_ruling
from codex_review.engine.session import Session
from codex_review.errors import translate_storage_errors
from codex_review.storage import review_store
from codex_review.storage.journal import JournalWriter
from codex_review.storage.review_summary import ReviewSummary, summarize_review

ReportRenderer = Callable[[ReviewState], str]
_HEARTBEAT_INTERVAL_SECONDS = 1

_logger = logging.getLogger(__name__)


@dataclass
class Recorder:
    session: Session
    review_directory: Path
    journal: JournalWriter
    state: ReviewState
    render_report: ReportRenderer
    _last_summary: ReviewSummary | None = None
    _last_heartbeat_time: float = 0

    def publish_history(self, state_history: list[ReviewState]) -> None:
        """Mark the session as running and publish `state_history`, which the journal already contains."""
        self._write_derived_files()
        self.session.mark_running(self.review_directory)
        self.session.publish_history(state_history)

    def record_event(self, event: ev.SubsequentEvent) -> None:
        event = event.model_copy(update={"timestamp": time.time()})
        state = apply_event(self.state, event)
        record_ruling(self.state, state)  # first, so that a damaged dismissals file rejects the ruling
        self.journal.append_event(state, self.state)
        self.state = state
        _logger.debug("event %d: %s", state.sequence_number, _describe_event(event))
        self._write_derived_files()
        self.session.publish_states(state)

    def record_activity(self, side: Side, kind: ActivityKind, text: str, shard: int | None = None) -> None:
        """Called on the agent threads. Write errors are ignored: only `show` in another process reads the file."""
        activity = self.session.report_activity(side, kind, text, shard=shard)
        if not text:
            if activity.timestamp < self._last_heartbeat_time + _HEARTBEAT_INTERVAL_SECONDS:
                return
            self._last_heartbeat_time = activity.timestamp
        record = {
            "side": activity.side,
            "kind": activity.kind,
            "text": activity.text,
            "at": activity.timestamp,
            "shard": shard,
        }
        with suppress(OSError), (self.review_directory / review_store.ACTIVITY_FILE_NAME).open("a") as file:
            file.write(json.dumps(record) + "\n")

    def _write_derived_files(self) -> None:
        """Write the summary if it changed, and the report unless the review is running."""
        summary = summarize_review(self.state)
        with translate_storage_errors(f"write to {self.review_directory}"):
            if summary.status != "running":
                report_path = self.review_directory / review_store.REPORT_FILE_NAME
                review_store.replace_file(report_path, self.render_report(self.state))
            if summary != self._last_summary:
                review_store.write_summary(self.review_directory, summary)
        self._last_summary = summary


def _describe_event(event: ev.SubsequentEvent) -> str:
    """Return the description of `event` for the debug log. It contains no text from an agent or the user."""
    if not isinstance(event, ev.TurnEvent):
        return event.type
    shard = "" if event.shard is None else f" shard={event.shard}"
    kind = f" kind={event.failure.kind}" if isinstance(event, ev.TurnFailed) else ""
    return f"{event.type} side={event.side}{shard}{kind}"

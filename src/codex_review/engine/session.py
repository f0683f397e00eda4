"""The state shared by the threads of one review.

- The UI thread runs the app or prints headless progress.
- The worker thread runs `Session.work`. It is the only thread that records events.
- An agent thread runs one request to an agent.

There is no lock: every access to a field is a single assignment, read or container operation.
"""

# Without this, @dataclass evaluates the annotations, which loads the lazy modules and pydantic before the first frame.
from __future__ import annotations

__lazy_modules__ = ["codex_review.agents.protocol", "codex_review.debate.events", "codex_review.debate.state"]

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import Literal, NamedTuple

from codex_review.agents.protocol import ActivityKind
from codex_review.debate.events import Decision
from codex_review.debate.state import ReviewState
from codex_review.debate.types import Side
from codex_review.engine.messages import (
    QuestionAnswered,
    StopRequested,
    TakeoverRequested,
    WaitRequested,
    WorkerMessage,
)
from codex_review.engine.playback_clock import PlaybackClock
from codex_review.errors import ReviewError

SessionKind = Literal["live", "demo", "show", "replay"]
_MAX_ACTIVITY_COUNT = 1000


class Activity(NamedTuple):  # @dataclass would resolve the name ActivityKind, which loads its lazy module
    side: Side
    kind: ActivityKind
    text: str
    timestamp: float
    shard: int | None = None
    """The index of the shard, or None unless the activity is part of a split blind review."""


class RejectedDecision(NamedTuple):
    decision: Decision
    error_message: str


@dataclass(frozen=True)
class Question:
    """A yes/no question that blocks the worker. The default answer is no."""

    text: str
    accept_label: str
    decline_label: str


@dataclass
class Session:
    """Fields and methods are grouped by the thread that writes or calls them. Any thread may read any field."""

    kind: SessionKind
    """The worker thread changes "show" to "live" in a takeover."""

    # Constant after construction.
    work: Callable[[Session], None]
    """The worker function, which runs a review, follows a journal or loads one."""
    is_interactive: bool = True
    """Whether a user can answer, rule and retry. If true, the worker runs until `request_stop` is called."""
    get_time: Callable[[], float] = field(default=time.time, kw_only=True)
    """The wall clock of a scheduled retry."""

    # Written by the UI thread.
    playback_clock: PlaybackClock = field(default_factory=PlaybackClock)
    on_change: Callable[[], None] = lambda: None
    """Called on the writing thread after a change that the UI must display."""
    stop_event: threading.Event = field(default_factory=threading.Event)

    # Written by the worker thread.
    status: str = "Starting"
    """The current step, displayed while `state_history` is empty."""
    state_history: list[ReviewState] = field(default_factory=list)
    """The state after each event. Append-only."""
    resumed_state_count: int = 0
    """The number of entries in `state_history` that precede the resume."""
    is_running: bool = False
    """Whether this or another process is running the review."""
    review_directory: Path | None = None
    """None if the review is not stored."""
    replayed_directory: Path | None = None
    """In a replay, the directory of the stored review. None for an exported journal."""
    retry_timestamp: float | None = None
    """When the failed turns are retried, or None if no retry is scheduled."""
    error: ReviewError | None = None
    """The error that ended the worker. The UI must exit, so that it can be printed."""

    # Written by the agent threads and the worker thread.
    last_activity_time: dict[Side, float] = field(default_factory=dict)
    """The time of each agent's latest activity, in seconds since the epoch."""

    # Produced by the worker thread (`activity` also by the agent threads), consumed by the UI thread.
    activity: deque[Activity] = field(default_factory=lambda: deque(maxlen=_MAX_ACTIVITY_COUNT))
    rejected_decisions: deque[RejectedDecision] = field(default_factory=deque)
    takeover_error: str = ""
    """The reason why the requested takeover was refused. The UI thread clears it."""
    question: Question | None = None
    """Set by `ask_question` and cleared by `answer_question`."""

    # Produced by the UI thread and the agent threads, consumed by the worker thread.
    command_queue: SimpleQueue[WorkerMessage] = field(default_factory=SimpleQueue)

    @property
    def state(self) -> ReviewState | None:
        return self.state_history[-1] if self.state_history else None

    @property
    def is_writable(self) -> bool:
        return self.kind in ("live", "demo")

    # Called on the UI thread.

    def submit_decision(self, decision: Decision) -> None:
        self.command_queue.put(decision)

    def answer_question(self, is_accepted: bool) -> None:
        self.question = None
        self.command_queue.put(QuestionAnswered(is_accepted))

    def request_takeover(self) -> None:
        self.command_queue.put(TakeoverRequested())

    def request_wait(self, should_wait: bool) -> None:
        self.command_queue.put(WaitRequested(should_wait))

    def request_stop(self) -> None:
        self.stop_event.set()
        self.command_queue.put(StopRequested())

    # Called on the worker thread.

    def run_worker(self) -> None:
        """Run `work` and store a ReviewError in `error`. No agent is running when this returns."""
        try:
            self.work(self)
        except ReviewError as error:
            self.error = error
        finally:
            self.is_running = False
            self.on_change()

    def publish_states(self, *states: ReviewState) -> None:
        self.state_history.extend(states)
        self.on_change()

    def publish_history(self, state_history: list[ReviewState]) -> None:
        """Publish the states that are new in `state_history`, which starts at the review's first event."""
        self.publish_states(*state_history[len(self.state_history) :])

    def mark_running(self, review_directory: Path) -> None:
        """Record that this process holds the lock and writes the journal."""
        self.review_directory = review_directory
        if self.kind == "show":
            self.kind = "live"
        self.is_running = True

    def publish_retry_timestamp(self, timestamp: float | None) -> None:
        self.retry_timestamp = timestamp
        self.on_change()

    def report_status(self, status: str) -> None:
        self.status = status
        self.on_change()

    def report_rejected_decision(self, decision: Decision, error_message: str) -> None:
        self.rejected_decisions.append(RejectedDecision(decision, error_message))
        self.on_change()

    def ask_question(self, question: Question) -> bool:
        """Block until the user answers. Return False if the session is stopped or not interactive."""
        if not self.is_interactive:
            return False
        self.question = question
        self.on_change()
        while not self.stop_event.is_set():
            if isinstance(message := self.command_queue.get(), QuestionAnswered):
                return message.is_accepted
        return False

    # Called on the agent threads and the worker thread.

    def report_activity(
        self, side: Side, kind: ActivityKind, text: str, timestamp: float | None = None, shard: int | None = None
    ) -> Activity:
        activity = Activity(side, kind, text, time.time() if timestamp is None else timestamp, shard)
        if kind != "retry":
            self.last_activity_time[side] = activity.timestamp
        if text:
            self.activity.append(activity)
            self.on_change()
        return activity

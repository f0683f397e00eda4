"""The event loop of the worker thread. It is the only writer of events; other threads send it messages."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from queue import Empty

from codex_review.agents.protocol import ActivityKind, TurnCancelled, TurnRequest
from codex_review.debate import events as ev
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.retry_time import get_reset_timestamp
from codex_review.debate.scheduler import EvaluationStep, FinishStep, PauseStep, TurnStep, WaitStep, get_next_step
from codex_review.debate.shards import get_due_shards, get_job_limit, is_blind_turn
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SIDES, Side
from codex_review.engine.agent_pool import AgentPool
from codex_review.engine.evaluation_pool import EvaluationPool
from codex_review.engine.evaluator import Evaluator
from codex_review.engine.messages import (
    EvaluationCompleted,
    QuestionAnswered,
    RequestCompleted,
    StopRequested,
    TakeoverRequested,
    WaitRequested,
    WorkerMessage,
)
from codex_review.engine.prompts import build_turn_prompt
from codex_review.engine.reading_assignment import create_reading_assignment
from codex_review.engine.recorder import Recorder
from codex_review.engine.retry_timer import RetryTimer
from codex_review.engine.turns import TurnContext, execute_request
from codex_review.engine.user_input import prepare_decision
from codex_review.errors import InvalidInputError, translate_storage_errors

_RequestKey = tuple[Side, int | None]
"""The side and the shard of a request."""


class ReviewLoop:
    def __init__(self, recorder: Recorder, agent_pool: AgentPool, create_evaluator: Callable[[], Evaluator]) -> None:
        self._recorder = recorder
        self._agent_pool = agent_pool
        self._session = recorder.session
        self._queue = recorder.session.command_queue
        self._pending_requests: dict[_RequestKey, Future[ev.TurnEvent]] = {}
        self._executor = ThreadPoolExecutor(len(SIDES) * recorder.state.start.settings.jobs, thread_name_prefix="agent")
        self._cancel_event = threading.Event()
        self._evaluation_pool = EvaluationPool(recorder, create_evaluator, self._cancel_event)
        self._retry_timer = RetryTimer(recorder.session)
        self._deferred_change: ev.Resumed | None = None
        """A reviewer change that waits for the replaced agent's pending requests, so that their replies are kept."""

    @property
    def _state(self) -> ReviewState:
        return self._recorder.state

    @property
    def _is_busy(self) -> bool:
        return bool(self._pending_requests) or self._evaluation_pool.is_busy

    def schedule_retry(self, event: ev.Resumed) -> None:
        """Record `event` at the reset time of the current failures, if they have one."""
        if (timestamp := get_reset_timestamp(self._state)) is not None:
            self._retry_timer.schedule_retry(timestamp, event)

    def run_until_stopped(self) -> None:
        """A session that is not interactive also ends when only a user decision could advance it."""
        try:
            while not self._session.stop_event.is_set():
                if self._queue.empty() and self._execute_next_step():
                    continue
                is_waiting = self._is_busy or self._session.is_interactive or self._retry_timer.is_scheduled
                if not is_waiting and self._queue.empty():
                    return
                try:
                    message = self._queue.get(timeout=self._retry_timer.get_timeout())
                except Empty:
                    continue
                self._handle_message(message)
            self._shut_down()
        finally:
            self._retry_timer.cancel_retry()
            self._cancel_event.set()
            self._executor.shutdown()
            self._evaluation_pool.shut_down()
            self._agent_pool.close_agents()

    def _execute_next_step(self) -> bool:
        """Return False if no step is possible until a message arrives."""
        if retry_event := self._retry_timer.get_due_event():
            self._record_decision(retry_event)
        match get_next_step(self._state):
            case EvaluationStep():
                if not self._agent_pool.is_ready:
                    self._create_agents()
                    return True
                self._evaluation_pool.submit_pending_records()
                return False
            case _ if self._evaluation_pool.is_busy:
                return False  # a ruling made a run obsolete, but the run still reads the snapshot
            case TurnStep() as step:
                return self._start_turns(self._list_due_requests(step))
            case PauseStep():
                self._recorder.record_event(ev.Paused())
            case FinishStep():
                self._finish_review()
            case WaitStep():
                is_waiting = self._session.is_interactive or self._retry_timer.is_scheduled
                if is_waiting or not self._state.is_decision_allowed("concluded"):
                    return False
                self._recorder.record_event(ev.Concluded())
        return True

    def _list_due_requests(self, step: TurnStep) -> list[_RequestKey]:
        """Return the requests of `step` that are not pending yet, up to each side's job limit."""
        state, keys = self._state, []
        is_blind = step.is_for_reopened_shards or state.phase is ReviewPhase.BLIND
        for side in step.sides:
            if self._deferred_change and side in self._deferred_change.agents:
                continue
            pending_shards = [shard for pending_side, shard in self._pending_requests if pending_side == side]
            shards = get_due_shards(state, side) if is_blind else [None]
            free_job_count = max(get_job_limit(state, side) - len(pending_shards), 0)
            keys += [(side, shard) for shard in shards if shard not in pending_shards][:free_job_count]
        return keys

    def _start_turns(self, keys: list[_RequestKey]) -> bool:
        """Create the agents if one is missing, else submit a request for each of `keys`. Return False if neither."""
        if not keys or (self._state.failures and not self._agent_pool.is_ready):
            return False
        if not self._agent_pool.is_ready:
            self._create_agents()
            return True
        for side, shard in keys:
            if not self._state.get_agent_state(side, shard).turn:
                self._recorder.record_event(ev.TurnStarted(side=side, shard=shard))
            self._submit_request(side, shard)
        self._record_modified_files()
        return True

    def _create_agents(self) -> None:
        """Also builds the snapshot."""
        for side, failure in self._agent_pool.create_agents().items():
            self._recorder.record_event(ev.TurnFailed(side=side, failure=failure))

    def _submit_request(self, side: Side, shard: int | None) -> None:
        state, workspace = self._state, self._agent_pool.workspace
        agent_state = state.get_agent_state(side, shard)
        turn = agent_state.turn
        assert turn
        assignment = create_reading_assignment(state, side, shard) if is_blind_turn(state, shard) else None
        activity_shard = shard if state.shard_count > 1 else None

        def record_activity(kind: ActivityKind, text: str) -> None:
            self._recorder.record_activity(side, kind, workspace.replace_snapshot_paths(text), activity_shard)

        def report_conversation(conversation_id: str) -> None:
            self._queue.put(ev.ConversationOpened(side=side, shard=shard, id=conversation_id))

        with translate_storage_errors(f"write to {workspace.input_files.path}"):
            prompt = build_turn_prompt(agent_state, side, turn, workspace, assignment)
        request = TurnRequest(
            prompt=prompt,
            conversation=agent_state.conversation,
            cancel_event=self._cancel_event,
            on_activity=record_activity,
            on_conversation_opened=report_conversation,
        )
        record_activity("alive", "")
        agent = self._agent_pool.agents[side]
        context = TurnContext(side, shard, turn, workspace, agent_state.rejected_findings, assignment)
        future = self._executor.submit(copy_context().run, execute_request, agent, request, context)
        self._pending_requests[side, shard] = future
        future.add_done_callback(lambda _: self._queue.put(RequestCompleted(side, shard)))

    def _handle_message(self, message: WorkerMessage) -> None:
        match message:
            case RequestCompleted(side, shard):
                with suppress(TurnCancelled):
                    self._recorder.record_event(self._pending_requests.pop((side, shard)).result())
                if self._deferred_change:
                    self._record_decision(self._deferred_change)
            case EvaluationCompleted():
                with suppress(TurnCancelled):
                    self._evaluation_pool.record_result(message)
            case ev.ConversationOpened():
                self._recorder.record_event(message)
            case WaitRequested(should_wait=True):
                self.schedule_retry(ev.Resumed())
            case WaitRequested():
                self._retry_timer.cancel_retry()
            case StopRequested() | QuestionAnswered() | TakeoverRequested():
                pass  # the caller checks `stop_event`, and no question is pending while the loop runs
            case _:
                self._record_decision(message)

    def _record_decision(self, decision: ev.Decision) -> None:
        """Any decision cancels a scheduled retry."""
        self._retry_timer.cancel_retry()
        if isinstance(decision, ev.Resumed):
            agents = (self._deferred_change.agents if self._deferred_change else {}) | decision.agents
            decision, self._deferred_change = decision.model_copy(update={"agents": agents}), None
            if any(side in agents for side, _ in self._pending_requests):
                self._deferred_change = decision
                return
        try:
            self._recorder.record_event(prepare_decision(decision, self._agent_pool.workspace))
            self._agent_pool.update_settings(self._state.start.settings)
        except InvalidInputError as error:
            self._session.report_rejected_decision(decision, str(error))

    def _record_modified_files(self) -> None:
        modified_files = self._agent_pool.workspace.list_modified_files()
        if new_paths := sorted(set(modified_files) - set(self._state.changed_files)):
            self._recorder.record_event(ev.FilesChanged(paths=tuple(new_paths)))

    def _finish_review(self) -> None:
        self._record_modified_files()
        self._agent_pool.close_agents()
        self._recorder.record_event(ev.Finished())

    def _shut_down(self) -> None:
        """Cancel the pending requests and runs. A result or decision that arrives before they end is still recorded."""
        self._cancel_event.set()
        while self._is_busy or not self._queue.empty():
            self._handle_message(self._queue.get())
        if isinstance(get_next_step(self._state), FinishStep):
            self._finish_review()
        elif not self._state.is_finished:
            self._recorder.record_event(ev.Stopped())

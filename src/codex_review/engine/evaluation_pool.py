"""Evaluates the pending evidence records on a thread pool, so that the worker thread keeps handling messages."""

import shlex
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial

from codex_review.agents.protocol import TurnCancelled
from codex_review.debate.events import EvidenceRecorded, Notice
from codex_review.debate.evidence_records import EvidenceRecord
from codex_review.debate.reply import Reproduction
from codex_review.debate.types import CONTRACT_DRAFTER, Side
from codex_review.engine.evaluator import Evaluator
from codex_review.engine.messages import EvaluationCompleted
from codex_review.engine.recorder import Recorder
from codex_review.redaction import sanitize_diagnostic
from codex_review.text import collapse_whitespace

_MAX_ACTIVITY_LENGTH = 200


class EvaluationPool:
    """The public methods are called on the worker thread."""

    def __init__(
        self, recorder: Recorder, create_evaluator: Callable[[], Evaluator], cancel_event: threading.Event
    ) -> None:
        self._recorder = recorder
        self._create_evaluator = create_evaluator
        self._cancel_event = cancel_event
        self._evaluator: Evaluator | None = None
        self._executor = ThreadPoolExecutor(recorder.state.start.settings.jobs, thread_name_prefix="evaluation")
        self._futures: dict[tuple[str, Reproduction | None], Future[EvidenceRecorded]] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._futures)

    def submit_pending_records(self) -> None:
        """Requires the snapshot. Each run ends with an EvaluationCompleted message."""
        evaluator = self._evaluator = self._evaluator or self._create_evaluator()
        for finding_id, entry in self._recorder.state.finding_evidence.items():
            for record in entry.records:
                key = (finding_id, record.reproduction)
                if record.is_pending and key not in self._futures:
                    future = self._executor.submit(
                        copy_context().run, self._evaluate_record, evaluator, finding_id, record
                    )
                    self._futures[key] = future
                    future.add_done_callback(partial(self._report_completion, EvaluationCompleted(*key)))

    def record_result(self, message: EvaluationCompleted) -> None:
        """Raises TurnCancelled if the run was cancelled. Its record then stays pending."""
        event = self._futures.pop((message.finding_id, message.reproduction)).result()
        if event.sandbox_error and not self._recorder.state.sandbox_error:
            text = f"No test was run, because the sandbox failed its self-test: {event.sandbox_error}"
            self._recorder.record_event(Notice(text=text))
        self._recorder.record_event(event)

    def shut_down(self) -> None:
        self._executor.shutdown()

    def _report_completion(self, message: EvaluationCompleted, _future: Future[EvidenceRecorded]) -> None:
        self._recorder.session.command_queue.put(message)

    def _evaluate_record(self, evaluator: Evaluator, finding_id: str, record: EvidenceRecord) -> EvidenceRecorded:
        if self._cancel_event.is_set():
            raise TurnCancelled
        author, reproduction, edits = (
            record.evidence.author or CONTRACT_DRAFTER,
            record.reproduction,
            record.evidence.edits,
        )
        sandbox_error = collapse_whitespace(sanitize_diagnostic(evaluator.check_sandbox())) if reproduction else ""
        if reproduction and not sandbox_error:
            self._record_activity(author, f"Running the test for {finding_id}: {shlex.join(reproduction.command)}")
        if reproduction and record.is_inherited and not (edits or sandbox_error):
            evidence = evaluator.run_stored_test(reproduction, author, self._cancel_event)
        else:
            evidence = evaluator.evaluate_reproduction(author, reproduction, edits, self._cancel_event)
        # The reducer repeats a run whose `edits` differ from the contract's.
        evidence = evidence.model_copy(update={"author": author, "edits": edits})
        return EvidenceRecorded(
            id=finding_id, reproduction=reproduction, evidence=evidence, sandbox_error=sandbox_error
        )

    def _record_activity(self, side: Side, text: str) -> None:
        self._recorder.record_activity(side, "tool", collapse_whitespace(text)[:_MAX_ACTIVITY_LENGTH])

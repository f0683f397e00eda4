"""Sends one request to an agent and converts the response to an event. Runs on an agent thread."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass

from codex_review.agents.protocol import Agent, AgentFailure, TurnRequest, TurnResponse
from codex_review.debate import events as ev
from codex_review.debate.rejected_findings import FindingSummary, normalize_text
from codex_review.debate.reply import Position, Reply, ReportedFinding
from codex_review.debate.reply_parser import ReplyValidationError, map_strings, parse_reply
from codex_review.debate.scope import Citation
from codex_review.debate.state import Turn
from codex_review.debate.turns import Failure, FailureKind
from codex_review.debate.types import Side
from codex_review.debate.validation import validate_reply
from codex_review.engine.reading_assignment import ReadingAssignment
from codex_review.errors import translate_storage_errors
from codex_review.redaction import redact_secrets, sanitize_text
from codex_review.workspace.workspace import Workspace

_MAX_REPAIR_COUNT = 2
_MAX_FINDING_COUNT = 2000

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TurnContext:
    """The data, other than the response, from which the event of a request is created."""

    side: Side
    shard: int | None
    turn: Turn
    workspace: Workspace
    rejected_findings: tuple[FindingSummary, ...]
    assignment: ReadingAssignment | None
    """None for a debate turn."""

    @property
    def page_numbers(self) -> tuple[int, ...]:
        return self.assignment.page_numbers if self.assignment else ()

    @property
    def is_follow_up(self) -> bool:
        return self.assignment is not None and self.assignment.earlier_result is not None


def execute_request(agent: Agent, request: TurnRequest, context: TurnContext) -> ev.TurnEvent:
    """Return the event that results from `request`. Raises TurnCancelled if `request.cancel_event` is set."""
    side, shard, turn = context.side, context.shard, context.turn
    if turn.rejection_count > _MAX_REPAIR_COUNT:
        errors = " ".join(turn.validation_errors)
        cause = f"The reply was still invalid after {_MAX_REPAIR_COUNT} repair attempts: {errors}"
        return _create_failure_event(context, "reply", cause, "Retry the turn. The journal contains the raw replies.")
    try:
        response = _send_request(agent, request, side)
    except AgentFailure as error:
        if error.failure.kind == "lost" and request.conversation:
            return ev.ConversationLost(side=side, shard=shard)
        return ev.TurnFailed(side=side, shard=shard, failure=error.failure)
    _renew_unearned_markers(response, context)
    try:
        return _parse_response(response, context)
    except ReplyValidationError as error:
        return ev.ReplyRejected(
            side=side,
            shard=shard,
            validation_errors=tuple(map(sanitize_text, error.validation_errors)),
            raw_reply=sanitize_text(response.text),
            conversation=response.conversation,
            has_read_files=response.has_read_files,
        )


def _send_request(agent: Agent, request: TurnRequest, side: Side) -> TurnResponse:
    _logger.debug("request started: side=%s prompt_length=%d", side, len(request.prompt))
    start_time = time.monotonic()
    try:
        return agent.run_turn(request)
    finally:
        _logger.debug("request ended: side=%s duration=%.3fs", side, time.monotonic() - start_time)


def _renew_unearned_markers(response: TurnResponse, context: TurnContext) -> None:
    """Invalidate codes that arrived without their text, so that they prove nothing in this reply or a later one."""
    pages, side = context.workspace.pages, context.side
    truncated_pages = _find_assigned_pages(response.truncated_page_markers, context)
    with translate_storage_errors(f"write to {pages.get_directory(side)}"):
        pages.renew_markers(side, context.page_numbers if response.has_searched_markers else truncated_pages)


def _parse_response(response: TurnResponse, context: TurnContext) -> ev.Replied | ev.TurnFailed:
    """Raises ReplyValidationError if the agent must repair the reply."""
    workspace = context.workspace
    fields = map_strings(parse_reply(response.text).model_dump(), workspace.replace_snapshot_paths)
    reply = Reply.model_validate(map_strings(fields, redact_secrets))
    read_pages = _find_assigned_pages(reply.read_markers, context)
    # A follow-up, or a reply that leads to one, continues a review of some pages. Coverage reports the others.
    is_partial_reading = context.is_follow_up or 0 < len(read_pages) < len(context.page_numbers)
    if reply.blocked_reason and not reply.findings and not is_partial_reading:
        cause = f"The agent could not read the files under review: {reply.blocked_reason}"
        remedy = "Run `codex-review doctor`, or make the missing files readable with --expose."
        return _create_failure_event(context, "blocked", cause, remedy)
    if len(reply.findings) > _MAX_FINDING_COUNT:
        cause = f"The reply has {len(reply.findings):,} findings, over the limit of {_MAX_FINDING_COUNT:,}."
        return _create_failure_event(context, "oversize", cause, "Review fewer files at a time.")
    event = ev.Replied(
        side=context.side,
        shard=context.shard,
        reply=reply,
        conversation=response.conversation,
        finding_citations=_check_citations(reply.findings, workspace),
        position_citations=_check_citations(reply.positions, workspace),
        read_pages=read_pages,
    )
    if validation_errors := _validate_event(event, response, context):
        raise ReplyValidationError(*validation_errors)
    return event


def _find_assigned_pages(codes: Iterable[str], context: TurnContext) -> tuple[int, ...]:
    """Return the turn's pages whose three markers are all in `codes`."""
    page_numbers = context.workspace.pages.find_read_pages(context.side, codes)
    return tuple(number for number in context.page_numbers if number in page_numbers)


def _validate_event(event: ev.Replied, response: TurnResponse, context: TurnContext) -> list[str]:
    assignment, turn = context.assignment, context.turn
    state = assignment.validation_state if assignment else turn.prompt_state
    # With pages, a reply that read nothing gets a follow-up instead of a repair.
    has_read_files = response.has_read_files or turn.has_read_files or bool(context.page_numbers)
    kept_titles = {normalize_text(finding.title) for finding in assignment.kept_findings} if assignment else set()
    expected_findings = [item for item in context.rejected_findings if normalize_text(item.title) not in kept_titles]
    return validate_reply(state, event, has_read_files, expected_findings)


def _check_citations(items: Iterable[ReportedFinding | Position], workspace: Workspace) -> dict[str, Citation]:
    return {
        item.id: workspace.citations.check_citation(item.path, item.line, item.quote) for item in items if item.path
    }


def _create_failure_event(context: TurnContext, kind: FailureKind, cause: str, remedy: str) -> ev.TurnFailed:
    failure = Failure(kind=kind, cause=cause, remedy=remedy)
    return ev.TurnFailed(side=context.side, shard=context.shard, failure=failure)

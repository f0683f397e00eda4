"""Runs one turn of an agent CLI, and converts its events into a TurnResponse or an AgentFailure."""

import re

from codex_review.agents.event_parser import EventParser
from codex_review.agents.failures import create_failure, create_process_failure, truncate_line
from codex_review.agents.page_delivery import PageDelivery, check_page_delivery
from codex_review.agents.process import MAX_LINE_BYTES, Command, LineAction, ProcessResult, run_command
from codex_review.agents.protocol import AgentConfig, TurnRequest, TurnResponse
from codex_review.agents.registry import get_backend
from codex_review.debate.turns import Conversation

MAX_REPLY_BYTES = 8 * 1024 * 1024
_MAX_ACTIVITY_LENGTH = 200
_MAX_MODEL_LENGTH = 200


def run_cli_turn(config: AgentConfig, request: TurnRequest, command: Command, parser: EventParser) -> TurnResponse:
    """Run `command` and pass its stdout to `parser`. Raises AgentFailure or TurnCancelled."""
    conversation_id = request.conversation.id if request.conversation else ""
    id_pattern = get_backend(config.settings.program).conversation_id_pattern
    if request.conversation and not re.fullmatch(id_pattern, conversation_id):
        raise create_failure(config.settings.program, "lost")
    last_retry_message = ""

    def handle_line(line: bytes) -> LineAction:
        nonlocal conversation_id, last_retry_message
        activities = parser.parse_line(line)
        if parser.conversation_id and not conversation_id:
            conversation_id = parser.conversation_id
            request.on_conversation_opened(conversation_id)
        if parser.conversation_id not in ("", conversation_id):
            parser.error = ("lost", "it started a different conversation")
            return "abort"
        for kind, text in activities:
            message = truncate_line(text, _MAX_ACTIVITY_LENGTH) if text else ""
            request.on_activity(kind if message else "alive", message)
            last_retry_message = message if kind == "retry" else ""
        if parser.should_abort:
            return "abort"
        return "reset_idle_timer" if any(kind != "retry" for kind, _ in activities) else "continue"

    result = run_command(
        command, handle_line, request.cancel_event, config.idle_timeout, lambda _pid: parser.check_deadline()
    )
    parser.handle_exit(result.exit_code)
    _raise_for_failure(config, result, parser, last_retry_message)
    model = truncate_line(parser.read_model(), _MAX_MODEL_LENGTH) or None
    conversation = Conversation(id=conversation_id, token_count=parser.token_count, cost=parser.cost, model=model)
    page_directory = config.access.page_directory
    delivery = check_page_delivery(page_directory, parser.read_received_outputs()) if page_directory else PageDelivery()
    return TurnResponse(parser.reply, conversation, parser.has_read_files, *delivery)


def _raise_for_failure(
    config: AgentConfig, result: ProcessResult, parser: EventParser, last_retry_message: str
) -> None:
    program = config.settings.program
    if parser.error:
        raise create_failure(program, *parser.error, stderr=result.stderr, reset_timestamp=parser.reset_timestamp)
    if result.exit_reason == "idle_timeout":
        retry_suffix = f", only retries: {last_retry_message}" if last_retry_message else ""
        raise create_failure(program, "idle", f"no activity for {config.idle_timeout:g} s{retry_suffix}", result.stderr)
    if result.exit_reason == "line_too_long":
        raise create_failure(program, "oversize", f"an event is larger than {MAX_LINE_BYTES >> 20} MB", result.stderr)
    if not parser.is_complete or not parser.conversation_id or result.exit_code not in parser.success_exit_codes:
        raise create_process_failure(program, result)
    if len(parser.reply.encode(errors="replace")) > MAX_REPLY_BYTES:
        raise create_failure(program, "oversize", f"the reply is larger than {MAX_REPLY_BYTES >> 20} MB", result.stderr)

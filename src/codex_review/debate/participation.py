"""Applies the user's own findings, and the user's questions on a finding."""

from dataclasses import replace

from codex_review.debate.events import Asked, FindingAdded
from codex_review.debate.finding_rules import create_finding
from codex_review.debate.findings import Finding, FindingRecord, ThreadMessage
from codex_review.debate.log import LogChange, LogEntry
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, MIN_ROUND_LIMIT, SIDES, USER
from codex_review.debate.validation import get_next_finding_id
from codex_review.errors import InvalidInputError
from codex_review.text import collapse_whitespace, format_count

MAX_TEXT_LENGTH = 20_000
_MAX_TITLE_LENGTH = 200


def add_user_finding(state: ReviewState, event: FindingAdded) -> ReviewState:
    """The finding gets a full set of rounds, also in a concluded review. Unresolved findings stay unresolved."""
    text = _validate_text(event.text, "finding")
    title = collapse_whitespace(text.partition("\n")[0])
    record = FindingRecord(
        id=get_next_finding_id(state, USER),
        side=USER,
        title=title if len(title) <= _MAX_TITLE_LENGTH else f"{title[: _MAX_TITLE_LENGTH - 1]}…",
        severity=event.severity,
        why=text,
        quote=event.quote,
        citation=event.citation,
        sequence_number=state.sequence_number,
        round=state.round,
        is_blind=False,
    )
    round_limit = len(state.finding_rounds) + max(state.start.settings.max_rounds, MIN_ROUND_LIMIT)
    state = replace(state, is_concluded=False, round_limit=max(state.round_limit, round_limit))
    return _store_and_log(state, create_finding(record), f"raised as {record.severity}", text)


def add_question(state: ReviewState, finding: Finding, event: Asked) -> ReviewState:
    """A paused review pauses again after the answers, because they change no round count."""
    text = _validate_text(event.text, "question")
    if not (recipients := tuple(side for side in SIDES if side in event.sides)):
        raise InvalidInputError(f"The question on {finding.id} has no recipient.")
    message = ThreadMessage(USER, text, state.sequence_number, state.round, recipients)
    description = f"asked {' and '.join(DISPLAY_NAMES[side] for side in recipients)}"
    return _store_and_log(state, replace(finding, thread=(*finding.thread, message)), description, text)


def _validate_text(text: str, noun: str) -> str:
    """Return `text` without leading and trailing whitespace. Raises InvalidInputError if it is empty or too long."""
    if not (text := text.strip()):
        raise InvalidInputError(f"The {noun} is empty.")
    if len(text) > MAX_TEXT_LENGTH:
        length = format_count(len(text), "character")
        raise InvalidInputError(f"The {noun} has {length}, over the limit of {MAX_TEXT_LENGTH:,}.")
    return text


def _store_and_log(state: ReviewState, finding: Finding, description: str, text: str) -> ReviewState:
    change = LogChange(finding.id, description, text)
    entry = LogEntry(USER, state.sequence_number, state.round, changes=(change,), is_finding_or_question=True)
    return replace(
        state,
        findings={**state.findings, finding.id: finding},
        log=(*state.log, entry),
        is_paused=False,
        is_finished=False,
        plan_verdict=None,
    )

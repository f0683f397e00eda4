"""Pane 6: the log of turns, notes and rulings, followed by the warnings."""

__lazy_modules__ = [
    "codex_review.debate.log",
    "codex_review.debate.state",
    "codex_review.debate.verdict",
    "codex_review.report.reviewers",
    "codex_review.tui.documents.blocks",
    "codex_review.tui.documents.finding",
    "codex_review.tui.documents.markdown",
]

from collections.abc import Iterable, Iterator
from functools import partial
from heapq import merge

from textual.content import Content

from codex_review.debate.log import LogEntry
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewerChange, ReviewState
from codex_review.debate.types import USER
from codex_review.debate.verdict import describe_unread_files, format_scope_warning
from codex_review.report.reviewers import describe_change
from codex_review.tui import labels
from codex_review.tui.documents.blocks import BLANK_LINE, Block, add_list_marker, create_paragraph, style_prose
from codex_review.tui.documents.finding import render_message
from codex_review.tui.documents.markdown import parse_agent_text
from codex_review.tui.panes.list_pane import format_pane_title
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.text_view import TextView

_MAX_UNREAD_FILE_COUNT = 50
_MAX_CHANGE_COUNT = 12
"""The maximum number of changes that are listed for one log entry."""


class DiscussionPane(TextView):
    def update_view(self, view: ViewModel) -> None:
        log = view.state.log if view.state else ()
        subtitle = Content.assemble("latest: ", labels.format_speaker(log[-1].speaker)) if log else Content()
        self.border_title, self.border_subtitle = format_pane_title(6, "Discussion"), subtitle
        self.set_document(partial(_render_discussion, view))


def get_warnings(state: ReviewState) -> list[str]:
    warnings = [format_scope_warning(state), *state.notices]
    if state.changed_files:
        warnings.append(f"Changed during the review: {', '.join(state.changed_files)}")
    return [warning for warning in warnings if warning]


def _describe_unread_code(view: ViewModel, state: ReviewState) -> list[str]:
    if state.phase is ReviewPhase.BLIND or not (clauses := describe_unread_files(state, _MAX_UNREAD_FILE_COUNT)):
        return []
    can_resume = state.phase is ReviewPhase.FINISHED and view.has_project
    return [*clauses, f"To read the rest: codex-review resume {state.start.id}"] if can_resume else clauses


def _render_discussion(view: ViewModel) -> Iterator[Block]:
    state = view.state
    if state is None or not state.log:
        yield create_paragraph("Each agent's message appears here when its turn ends.", "italic $muted")
    if state is None:
        return
    items: Iterable[LogEntry | ReviewerChange] = merge(
        state.log, state.reviewer_changes, key=lambda item: item.sequence_number
    )
    for index, item in enumerate(items):
        if index or not state.log:
            yield BLANK_LINE
        if isinstance(item, LogEntry):
            yield from _render_log_entry(item)
        else:
            yield _create_alert("→", describe_change(state, item))
    for warning in (*get_warnings(state), *_describe_unread_code(view, state)):
        yield BLANK_LINE
        yield _create_alert("!", warning)


def _render_log_entry(entry: LogEntry) -> Iterator[Block]:
    body = []
    for change in entry.changes[:_MAX_CHANGE_COUNT]:
        body.append(Block(Content.assemble((f"{change.id} ".lstrip(), "bold"), change.description).stylize("$muted")))
        if entry.is_finding_or_question or change.description == "answered":
            body += parse_agent_text(change.reason)
    if (omitted_count := len(entry.changes) - _MAX_CHANGE_COUNT) > 0:
        body.append(create_paragraph(f"and {omitted_count:,} more", "$muted"))
    body += parse_agent_text(entry.message)
    for question in entry.questions:
        body += add_list_marker(parse_agent_text(question), "? ", "bold $warning")
    is_note = entry.speaker == USER and entry.message
    label = "blind review" if entry.is_blind else "note" if is_note else ""
    return render_message(entry.speaker, entry.round, Content.styled(label, "italic $muted"), *body)


def _create_alert(symbol: str, text: str) -> Block:
    return Block(style_prose(text, "$warning"), Content.styled(f"{symbol} ", "bold $warning"))

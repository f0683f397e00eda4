"""The help dialog: the key bindings and the legend of the matrix."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from codex_review.tui.bindings import BINDING_GROUPS
from codex_review.tui.dialogs.base import CLOSE_BUTTON, Dialog
from codex_review.tui.documents.blocks import BLANK_LINE, Block, create_heading, create_paragraph
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.text_view import TextView

_MATRIX_LEGEND = (
    ("●", "$codex", "Reported the finding"),
    ("✓", "$foreground", "Valid"),
    ("✗", "$error", "Invalid"),
    ("▲ ○", "$muted", "From an earlier review: still present, fixed"),
    ("↓", "$warning", "Valid, but not serious"),
    ("?", "$warning", "Unsure: has a question or needs evidence"),
    ("…", "$muted", "Reply pending"),
    ("·", "$muted", "No stance in that round"),
    ("~", "$muted", "Rounds omitted to fit the pane"),
)
_EVIDENCE_LEGEND = (
    ("◆ fix ✓", "$primary", "Fix verified: the test fails, and passes with the edits"),
    ("◆ fail", "$error", "Reproduced: the test fails as predicted. In a recheck: still fails"),
    ("◇ pass", "$literal", "Not reproduced, which refutes nothing. In a recheck: now passes"),
    ("? error", "$warning", "Inconclusive: a broken test, a missing dependency or a timeout"),
    ("… due", "$muted", "Pending: the test is queued or running"),
    ("·", "$muted", "Untested"),
)
_SHARD_LEGEND = (
    ("■ □", "$muted", "A page that is read, unread"),
    ("○ ●", "$muted", "Waiting, running"),
    ("↺", "$warning", "Follow-up: sent back to its unread pages"),
    ("✓", "$muted", "Finished"),
    ("!", "$warning", "Finished with a page unread"),
    ("✗", "$error", "Failed"),
)


class HelpDialog(Dialog[None]):
    CSS_PATH = get_stylesheet_path("help")
    BINDINGS: ClassVar[list[BindingType]] = [Binding("question_mark", "close")]

    def __init__(self) -> None:
        super().__init__("Help")

    def compose_body(self) -> ComposeResult:
        yield TextView()

    def on_mount(self) -> None:
        self.query_one(TextView).set_document(_render_help)
        self.set_buttons([CLOSE_BUTTON])


def _render_help() -> Iterator[Block]:
    for group_name, bindings in BINDING_GROUPS.items():
        yield create_heading(group_name)
        for binding in bindings:
            yield _create_entry(binding.key_display, "bold $primary", binding.description)
        yield BLANK_LINE
    yield create_heading("Matrix legend")
    yield create_paragraph("Each side has one symbol per round, from left to right.", "$muted")
    for symbol, style, description in _MATRIX_LEGEND:
        yield _create_entry(symbol, style, description)
    yield from (BLANK_LINE, create_heading("Test legend"))
    yield create_paragraph("A status with = is the agents' agreement. Only a test is evidence.", "$muted")
    for symbol, style, description in _EVIDENCE_LEGEND:
        yield _create_entry(symbol, style, description)
    yield from (BLANK_LINE, create_heading("Shard legend"))
    for symbol, style, description in _SHARD_LEGEND:
        yield _create_entry(symbol, style, description)


def _create_entry(term: str, term_style: str, description: str) -> Block:
    return Block(Content(description), Content.styled(f"{term:>10}  ", term_style))

"""The dialog for a ruling on one finding or contract. It shows both sides' positions above the code and the test."""

__lazy_modules__ = ["codex_review.tui.dialogs.text_input"]

from collections.abc import Iterator
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content

from codex_review.debate.contracts import Contract
from codex_review.debate.decisions import create_ruling_for_side, has_final_ruling
from codex_review.debate.events import ContractRuled, Decision, Ruled, RulingUndone
from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.debate.types import CODEX, LOCAL, SIDES, USER, Side
from codex_review.errors import InvalidInputError
from codex_review.text import collapse_whitespace
from codex_review.tui import labels
from codex_review.tui.dialogs.base import CLOSE_BUTTON, DecisionDialog
from codex_review.tui.dialogs.text_input import FindingRulingDialog, TextInputDialog
from codex_review.tui.documents.blocks import Block, create_paragraph
from codex_review.tui.documents.code import render_cited_code
from codex_review.tui.documents.contract import render_contract_position
from codex_review.tui.documents.evidence import has_test, render_evidence
from codex_review.tui.documents.finding import render_finding_position
from codex_review.tui.documents.inline import render_inline_text
from codex_review.tui.documents.markdown import parse_agent_text
from codex_review.tui.evidence_labels import format_evidence_label, format_evidence_summary, format_fix_label
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.hints import create_button
from codex_review.tui.widgets.line_view import LineView
from codex_review.tui.widgets.rendering import justify_line
from codex_review.tui.widgets.text_view import TextView

type RulingItem = Finding | Contract

_CONTRACT_CHOICE_LABELS = {LOCAL: "Local's draft", CODEX: "Codex's counter", "own": "your text"}
_MAX_LOCATION_LENGTH = 200


class RulingDialog(DecisionDialog):
    CSS_PATH = get_stylesheet_path("ruling")
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("L", "side_with('local')"),
        Binding("C", "side_with('codex')"),
        Binding("W", "write_ruling", priority=True),
        Binding("U", "undo"),
        Binding("X", "skip"),
    ]

    def __init__(self, view_model: ViewModel, item: RulingItem | None) -> None:
        super().__init__("Your ruling", view_model)
        self.frame.border_subtitle = "Tab next pane · j k move"
        self.item = item
        self.summary = LineView(id="summary")
        self._position_views = {side: TextView(id=f"{side}-position", classes="box") for side in SIDES}
        self._user_view = TextView(id="user-position", classes="box")
        self._user_view.border_title = Content.styled("Your finding", "bold $user")
        self._code_view = TextView(id="code", classes="box")
        self._evidence_view = TextView(id="evidence", classes="box")
        self._subject_row = Horizontal(self._code_view, self._evidence_view, id="subject")

    def compose_body(self) -> ComposeResult:
        yield self.summary
        yield from self.compose_item_views()

    def compose_item_views(self) -> ComposeResult:
        yield Horizontal(self._user_view, *self._position_views.values(), id="positions")
        yield self._subject_row

    def update_content(self) -> None:
        if self.item:
            finding, contract = self.view_model.get_finding_and_contract(self.item.id)
            self.item = contract if isinstance(self.item, Contract) else finding
        if (item := self.item) is None:
            self.action_close()
            return
        self.summary.set_renderer(lambda width: [render_item_line(self.state, item, width)])
        self.update_item_views()
        self.set_buttons(self.get_item_buttons() or [CLOSE_BUTTON])

    def update_item_views(self) -> None:
        """Show each side's position on `item`, the code and the test. Without an item, show the last messages."""
        item = self.item
        document_key = item and (item.id, type(item))
        for side, text_view in self._position_views.items():
            text_view.border_title = Content.styled(*labels.format_speaker(side))
            text_view.set_document(partial(_render_position, self.state, item, side), document_key)
        finding = self.state.get_finding(item.id) if item else None
        user_texts = [record.why for record in finding.records if record.side == USER] if finding else []
        self._user_view.display = bool(user_texts) and isinstance(item, Finding)
        self._user_view.set_document(lambda: map(create_paragraph, user_texts), document_key)
        self._subject_row.display = finding is not None
        if finding:
            citation = finding.citation
            location = labels.format_location(citation)[-_MAX_LOCATION_LENGTH:] or "Code"
            self._code_view.border_title = labels.join_labels(location, labels.format_citation_status(citation))
            self._code_view.set_document(partial(render_cited_code, citation, finding.cited_record.quote), document_key)
            self._evidence_view.display = has_test(self.state, finding)
            self._evidence_view.border_title = labels.join_labels("Test", format_evidence_summary(self.state, finding))
            self._evidence_view.set_document(partial(render_evidence, self.state, finding), document_key)

    def get_item_buttons(self) -> list[Content]:
        if self.view_model.read_only_reason or self.item is None:
            return []
        if has_final_ruling(self.state, self.item):
            return [Content.styled("This ruling is final: it was already sent to an agent.", "$muted")]
        return [
            create_button("L", "Side with Local", "side_with('local')", "$local"),
            create_button("C", "Side with Codex", "side_with('codex')", "$codex"),
            create_button("W", "Write ruling", "write_ruling"),
            create_button("U", "Undo", "undo") if self.item.ruling else create_button("X", "Skip", "skip"),
        ]

    def submit_ruling(self, ruling: Decision) -> None:
        self.submit_decision(ruling)

    def action_side_with(self, side: Side) -> None:
        try:
            if isinstance(self.item, Contract):
                self.submit_ruling(ContractRuled(id=self.item.id, choice=side))
            elif self.item:
                self.submit_ruling(create_ruling_for_side(self.item, side))
        except InvalidInputError as error:
            self.notify(str(error), severity="warning", markup=False)

    async def action_write_ruling(self) -> None:
        if (item := self.item) is None or self.view_model.read_only_reason:
            return
        if isinstance(item, Contract):
            dialog = TextInputDialog(f"Your contract for {item.id}", "Your text replaces the whole draft.", "Rule")
            await self.app.push_screen(dialog, partial(self._submit_contract_text, item.id))
        else:
            await self.app.push_screen(FindingRulingDialog(item), self._submit_finding_ruling)

    def action_undo(self) -> None:
        if self.item:
            self.submit_decision(create_undo_event(self.item), should_close=False)

    def action_skip(self) -> None:
        self.action_close()

    def _submit_contract_text(self, contract_id: str, text: str | None) -> None:
        if text:
            self.submit_ruling(ContractRuled(id=contract_id, choice="own", text=text))

    def _submit_finding_ruling(self, ruling: Ruled | None) -> None:
        if ruling:
            self.submit_ruling(ruling)


def create_undo_event(item: RulingItem) -> RulingUndone:
    return RulingUndone(id=item.id, is_contract=isinstance(item, Contract))


def render_item_line(state: ReviewState, item: RulingItem, width: int) -> Content:
    """Return a line with the ID, kind and title of `item` on the left, and its evidence and status on the right."""
    if isinstance(item, Contract):
        kind_label, title = ("contract", "$primary"), item.draft.title
        status_label = labels.format_contract_status(state, item)
        evidence_label = format_fix_label(state, item)
        ruling_text = _CONTRACT_CHOICE_LABELS[item.ruling.choice] if item.ruling else ""
    else:
        kind_label, title = labels.format_severity(item.severity), item.title
        status_label = labels.format_finding_status(item)
        evidence_label = format_evidence_label(state, item)
        ruling_text = item.ruling.verdict if item.ruling else ""
    if ruling_text:
        status_label = (f"✓ ruled: {ruling_text}", "bold $user")
    title_label = render_inline_text(collapse_whitespace(title[:width]), "bold")
    description = Content.assemble(labels.format_item_id(item.id), " ", kind_label, " ", title_label)
    return justify_line(description, labels.join_labels(evidence_label, status_label), width)


def _render_position(state: ReviewState, item: RulingItem | None, side: Side) -> Iterator[Block]:
    if isinstance(item, Contract):
        yield from render_contract_position(state, item, side)
    elif item:
        yield from render_finding_position(item, side)
    elif last_entry := next((entry for entry in reversed(state.log) if entry.speaker == side), None):
        yield from parse_agent_text(last_entry.message)
        yield from (create_paragraph(f"? {question}", "$warning") for question in last_entry.questions)

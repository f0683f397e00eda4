"""The base class of panes 1 to 4, which applies the filter and builds the border titles."""

__lazy_modules__ = ["codex_review.debate.state", "codex_review.tui.evidence_labels"]

from textual import events
from textual.content import Content

from codex_review.debate.state import ReviewState
from codex_review.tui import labels
from codex_review.tui.evidence_labels import format_evidence_label, has_failing_test
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.virtual_list import HeaderRenderer, ListItem, VirtualList


def format_pane_title(pane_number: int, name: str, color: str = "") -> Content:
    return Content.assemble((f"{pane_number} ", "not bold $muted"), (name, color))


class ListPane(VirtualList):
    tab_name: str
    """The name in the tab strip of the compact layout."""
    pane_title = Content()
    """The border title, unless the tab strip replaces it."""

    async def on_click(self, event: events.Click) -> None:  # type: ignore[override]
        """Run the action of a tab. Textual also calls the handler of VirtualList."""
        if action := event.style.meta.get("action"):
            await self.screen.run_action(action)

    def update_view(self, view: ViewModel) -> None:
        if (state := view.state) is None:
            self.pane_title = self.get_title(None)
            self.set_items([], "Waiting for the review to start.")
            return
        items = all_items = self.create_items(state)
        count_label = f"{len(all_items):,}"
        if terms := view.filter_text.casefold().split():
            items = [item for item in all_items if _matches_filter(view, state, item.key, terms)]
            count_label = f"{len(items):,} of {len(all_items):,}"
        if all_items:
            placeholder = "Nothing matches the filter."
        elif view.is_halted:
            placeholder = "The review stopped before this pane had any items."
        else:
            placeholder = self.get_placeholder(view, state)
        self.set_items(items, placeholder, self.get_header_renderer(state))
        self.pane_title = labels.join_labels(
            self.get_title(state), (count_label if all_items else "", "not bold $muted")
        )
        self.border_subtitle = Content(self.get_subtitle(view, state))

    def get_title(self, state: ReviewState | None) -> Content:
        raise NotImplementedError

    def create_items(self, state: ReviewState) -> list[ListItem]:
        """Return the unfiltered items. The key of each is the ID of a finding or a contract."""
        raise NotImplementedError

    def get_placeholder(self, view: ViewModel, state: ReviewState) -> str:
        """Return the text to display if create_items() returns no items."""
        raise NotImplementedError

    def get_header_renderer(self, state: ReviewState) -> HeaderRenderer | None:
        return None

    def get_subtitle(self, view: ViewModel, state: ReviewState) -> str:
        return ""


def _matches_filter(view: ViewModel, state: ReviewState, item_id: str, terms: list[str]) -> bool:
    """Return whether each of the case-folded `terms` occurs in a field of the finding or contract `item_id`.

    "reproduced" selects the findings whose test fails, unless it follows "not".
    """
    finding, contract = view.get_finding_and_contract(item_id)
    fields = [item_id]
    if finding:
        fields += [f"{record.id} {record.title} {record.why}" for record in finding.records]
        fields += [labels.format_location(record.citation) for record in finding.records]
        fields += [labels.format_unverified_marker(record.citation)[0] for record in finding.records]
        fields += [position.reason for position in finding.position_history]
        fields += [labels.format_thread_marker(finding)[0], *(message.text for message in finding.thread)]
        fields += [finding.severity, finding.status, "inherited" if finding.is_inherited else ""]
        fields += [labels.format_finding_status(finding)[0], labels.format_continuity_label(state, finding)[0]]
        fields.append(format_evidence_label(state, finding).plain)
    if contract:
        fields += [contract.draft.title, *contract.draft.files, labels.format_contract_status(state, contract)[0]]
    searched_text = " ".join(fields).casefold()
    if "reproduced" in terms and "not reproduced" not in " ".join(terms):
        if not (finding and has_failing_test(state, finding)):
            return False
        searched_text += " reproduced"
    return all(term in searched_text for term in terms)

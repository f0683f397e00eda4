"""The border title of the one list that the compact layout displays. It names all four lists."""

from collections.abc import Sequence

from textual.content import Content

from codex_review.tui.panes.list_pane import ListPane
from codex_review.tui.widgets.line_view import add_click_action


def render_tab_strip(panes: Sequence[ListPane], active_pane: ListPane) -> Content:
    tabs = []
    for number, pane in enumerate(panes, 1):
        text = f" {number} {pane.tab_name} ({len(pane.items):,}) "
        style = "bold $background on $primary" if pane is active_pane else "not bold $muted"
        tabs.append(add_click_action(Content.styled(text, style), f"pane({number})"))
    return Content.assemble(*tabs)

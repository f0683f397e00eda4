"""The keys of the Files screen, and its help dialog."""

from collections.abc import Iterator

from textual import events
from textual.content import Content

from codex_review.tui.bindings import KeyBinding
from codex_review.tui.dialogs.base import CLOSE_BUTTON
from codex_review.tui.dialogs.help import HelpDialog
from codex_review.tui.documents.blocks import BLANK_LINE, Block, create_heading
from codex_review.tui.widgets.text_view import TextView

FILES_BINDINGS = [
    KeyBinding("escape,f", "Esc", "back", "Clear the search, or return to the panes (also f)", "panes"),
    KeyBinding("", "j k g G", "", "Move the cursor (also arrows, PgDn, PgUp)"),
    KeyBinding("right_square_bracket", "]", "move_file(1)", "Next file", "file"),
    KeyBinding("left_square_bracket", "[", "move_file(-1)", "Previous file"),
    KeyBinding("right_curly_bracket", "}", "move_hunk(1)", "Next hunk", "hunk"),
    KeyBinding("left_curly_bracket", "{", "move_hunk(-1)", "Previous hunk"),
    KeyBinding("J", "J", "move_finding(1)", "Next finding", "finding"),
    KeyBinding("K", "K", "move_finding(-1)", "Previous finding"),
    KeyBinding("a", "a", "add_finding", "Add your own finding at the cursor", "add"),
    KeyBinding("v", "v", "toggle_viewed", "Mark the file as viewed and go to the next, or unmark it", "viewed"),
    KeyBinding("slash", "/", "search", "Search the paths and the diff; Enter repeats", "search"),
    KeyBinding("ctrl+n", "ctrl+n", "move_match(1)", "Next match"),
    KeyBinding("N", "N", "move_match(-1)", "Previous match"),
    KeyBinding("n", "n", "ask", "Ask about the finding at the cursor, or send a note", "ask"),
    KeyBinding("D", "D", "dismiss_finding", "Dismiss the finding at the cursor", "dismiss"),
    KeyBinding("d", "d", "rule", "Rule on the finding at the cursor", "rule"),
    KeyBinding("u", "u", "undo", "Undo the ruling on the finding at the cursor"),
    KeyBinding("enter", "Enter", "toggle_row", "Expand the context, or collapse or expand the finding"),
    KeyBinding("x", "x", "toggle_whole_file", "Show the whole file, or only the hunks", "whole file"),
    KeyBinding("s", "s", "toggle_split", "Switch between the unified and the split layout", "split"),
    KeyBinding("tab", "Tab", "toggle_side", "Move the cursor to the other side of the split layout"),
    KeyBinding("l,right", "l →", "scroll_columns(1)", "Scroll right in lines that are too long to wrap"),
    KeyBinding("h,left", "h ←", "scroll_columns(-1)", "Scroll left"),
    KeyBinding("z", "z", "toggle_list", "Hide or show the file list", "zoom"),
    KeyBinding("e", "e", "edit", "Open the line in $EDITOR", "editor"),
    KeyBinding("o", "o", "open", "Open pending decision"),
    KeyBinding("w", "w", "take_over", "Take over a review that no process is running"),
    KeyBinding("r", "r", "report", "Show the report, to copy or save"),
    KeyBinding("p", "p", "plan", "Show the updated plan"),
    KeyBinding("i", "i", "implement", "Implement contracts with your own agent"),
    KeyBinding("R", "R", "recheck", "Recheck the findings after your fixes"),
    KeyBinding("P", "P", "publish", "Preview and post the review to its pull or merge request"),
    KeyBinding("6", "6", "pane(6)", "Return to the panes, at the discussion"),
    KeyBinding("space", "Space", "pause", "Pause or play a demo or a replay"),
    KeyBinding("t", "t", "app.switch_theme", "Switch between the dark and the light theme"),
    KeyBinding("question_mark", "?", "help", "Show the keys"),
    KeyBinding("q", "q", "app.quit", "Quit"),
]
_LEGEND = {
    "●2 ○2": "The number of findings: open, or all closed",
    "L C": "The agents that have read the file. A dot is one that has not",
    "✓": "You marked the file as viewed",
}


class FilesHelpDialog(HelpDialog):
    def on_mount(self, event: events.Mount | None = None) -> None:
        if event:
            event.prevent_default()  # Textual would also call the handler of HelpDialog
        self.query_one(TextView).set_document(_render_help)
        self.set_buttons([CLOSE_BUTTON])


def _render_help() -> Iterator[Block]:
    yield create_heading("File list legend")
    for symbol, description in _LEGEND.items():
        yield Block(Content(description), Content(f"{symbol:>10}  "))
    yield from (BLANK_LINE, create_heading("Files screen"))
    for binding in FILES_BINDINGS:
        yield Block(Content(binding.description), Content.styled(f"{binding.key_display:>10}  ", "bold $primary"))

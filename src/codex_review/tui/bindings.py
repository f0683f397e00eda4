"""The keys of the main screen. The Textual bindings, key bar, help dialog and command palette are built from them.

Dialogs submit decisions only on uppercase keys that are unbound here. A key intended for the main screen is therefore
harmless if a dialog opens just before it arrives.
"""

from typing import NamedTuple


class KeyBinding(NamedTuple):
    keys: str
    """Comma-separated Textual key names. Empty for an entry that only documents keys bound elsewhere."""
    key_display: str
    action: str
    description: str
    label: str = ""
    """The text in the key bar. A binding without a label is omitted from the key bar."""


BINDING_GROUPS = {
    "Navigation": [
        KeyBinding("", "j k ↓ ↑", "", "Next or previous row; scroll text"),
        KeyBinding("J", "J", "select_adjacent(1)", "Next finding, also while reading one", "next"),
        KeyBinding("K", "K", "select_adjacent(-1)", "Previous finding, also while reading one", "prev"),
        KeyBinding("", "g G", "", "First or last row (also Home, End)"),
        KeyBinding("", "PgDn PgUp", "", "Page down or up (also ctrl+d, ctrl+u)"),
        KeyBinding("l,right,tab", "l → Tab", "cycle(1)", "Next pane"),
        KeyBinding("h,left,shift+tab", "h ←", "cycle(-1)", "Previous pane"),
        KeyBinding("", "1 … 7", "", "Focus a pane by its number"),
    ],
    "Actions": [
        KeyBinding("o", "o", "open", "Open pending decision"),
        KeyBinding("a", "a", "add_finding", "Add your own finding, at a line of the Files screen", "add"),
        KeyBinding("D", "D", "dismiss_finding", "Dismiss the selected finding", "dismiss"),
        KeyBinding("d", "d", "rule", "Rule on the selected finding or contract", "rule"),
        KeyBinding("u", "u", "undo", "Undo a ruling that no agent has received yet", "undo"),
        KeyBinding("n", "n", "note", "Ask about the selected finding, or send a note", "ask"),
        KeyBinding("w", "w", "take_over", "Take over a review that no process is running", "take over"),
        KeyBinding("i", "i", "implement", "Implement contracts with your own agent", "implement"),
        KeyBinding("R", "R", "recheck", "Recheck the findings after your fixes", "recheck"),
        KeyBinding("P", "P", "publish", "Preview and post the review to its pull or merge request", "publish"),
    ],
    "View": [
        KeyBinding("enter", "Enter", "read", "Show the selection in full screen", "read"),
        KeyBinding("f", "f", "files", "Show the files and the diff, with the findings inline", "files"),
        KeyBinding("r", "r", "report", "Show the report, to copy or save", "report"),
        KeyBinding("p", "p", "plan", "Compare the plans, and approve or reject the update", "plan"),
        KeyBinding("slash", "/", "filter", "Filter by id, text, path, severity, state or evidence", "filter"),
        KeyBinding("z", "z", "zoom", "Zoom the pane, or restore the layout", "zoom"),
        KeyBinding("escape", "Esc", "back", "Restore the layout, or clear the filter"),
        KeyBinding("v", "v", "diff", "Switch between the code and the diff"),
        KeyBinding("x", "x", "references", "Open a path:line reference of the selection"),
        KeyBinding("e", "e", "edit", "Open the cited line in $EDITOR", "editor"),
        KeyBinding("c", "c", "copy", "Copy the selection as text", "copy"),
        KeyBinding("m", "m", "mask", "Mask or show the pre-analysis during round 1", "mask"),
    ],
    "Demo and replay": [
        KeyBinding("space", "Space", "pause", "Pause or play", "pause"),
        KeyBinding("comma", ",", "step(-1)", "Step back", "back"),
        KeyBinding("full_stop", ".", "step(1)", "Step forward", "step"),
        KeyBinding("minus", "-", "speed(-1)", "Decrease the speed"),
        KeyBinding("plus,equals_sign", "+", "speed(1)", "Increase the speed"),
        KeyBinding("less_than_sign", "<", "seek(0)", "Go to the first event"),
        KeyBinding("greater_than_sign", ">", "seek(-1)", "Go to the latest event"),
    ],
    "App": [
        KeyBinding("t", "t", "app.switch_theme", "Switch between the dark and the light theme"),
        KeyBinding("colon", ": ctrl+p", "app.command_palette", "Open the command palette"),
        KeyBinding("question_mark", "?", "help", "Show the keys and the legend"),
        KeyBinding("q", "q ctrl+c", "app.quit", "Quit, with confirmation during a turn"),
    ],
}
KEY_BINDINGS = [binding for bindings in BINDING_GROUPS.values() for binding in bindings if binding.action]

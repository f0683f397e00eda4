"""Clickable key hints and buttons. Unlike Textual's Button, they never receive focus, so Enter cannot trigger them."""

from collections.abc import Iterable

from textual.content import Content

from codex_review.tui.widgets.line_view import add_click_action


def create_key_hint(key: str, label: str, action: str) -> Content:
    return add_click_action(Content.assemble((key, "bold $primary"), " ", label), action)


def create_button(key: str, label: str, action: str, color: str = "$primary") -> Content:
    text = Content.assemble((f" {key} ", f"bold $background on {color}"), (f" {label} ", "on $cursor"))
    return add_click_action(text, action)


def wrap_items(items: Iterable[Content], width: int, separator: str = "  ") -> list[Content]:
    """Join `items` with `separator`, starting a new line before an item that would exceed `width`."""
    lines: list[Content] = []
    for item in items:
        if lines and lines[-1].cell_length + len(separator) + item.cell_length <= width:
            lines[-1] = Content.assemble(lines[-1], separator, item)
        else:
            lines.append(item)
    return lines

"""The line of key hints at the bottom of the main screen."""

from collections.abc import Iterable

from textual.content import Content

from codex_review.tui.bindings import KeyBinding
from codex_review.tui.widgets.hints import create_key_hint, wrap_items
from codex_review.tui.widgets.rendering import justify_line

_KEYS_BY_PRIORITY = ("Space", "Enter", "f", "w", "P", "p", "u", ",", ".", "d", "n", "D", "/", "i", "r", "a", "R")
"""Values of `KeyBinding.key_display`. Any other key follows these. The last hints are omitted in a narrow terminal."""


def sort_by_priority(bindings: Iterable[KeyBinding]) -> list[KeyBinding]:
    ranks = {key: rank for rank, key in enumerate(_KEYS_BY_PRIORITY)}
    return sorted(bindings, key=lambda binding: ranks.get(binding.key_display, len(ranks)))


def render_key_bar(hints: list[Content], width: int) -> list[Content]:
    """Return one line with as many of `hints` as fit in `width`, and the help and quit hints on the right."""
    fixed_hints = Content("  ").join([create_key_hint("?", "help", "help"), create_key_hint("q", "quit", "app.quit")])
    return [justify_line(wrap_items(hints, width - fixed_hints.cell_length - 2)[0], fixed_hints, width)]

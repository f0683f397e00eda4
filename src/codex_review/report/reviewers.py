"""Describes which agent took which turns, in a review whose reviewer changed."""

from collections.abc import Callable
from itertools import groupby
from typing import Any

from codex_review.agents.registry import get_display_name
from codex_review.debate.reviewer_changes import get_next_assignment, list_assignments
from codex_review.debate.state import Assignment, ReviewerChange, ReviewState
from codex_review.debate.types import DISPLAY_NAMES, SIDES, Side
from codex_review.report.escaping import format_code_span
from codex_review.text import format_count


def describe_assignments(state: ReviewState) -> list[str]:
    """Return one Markdown sentence for each side, or none if no reviewer changed."""
    return [
        f"{DISPLAY_NAMES[side]}: "
        + "; then ".join(
            f"{_format_agent(item, format_code_span)} took {_describe_turns(item)}"
            for item in list_assignments(state, side)
        )
        + "."
        for side in SIDES
        if state.reviewer_changes
    ]


def describe_change(state: ReviewState, change: ReviewerChange) -> str:
    """Return one sentence of plain text."""
    previous, selected = _format_agent(change.previous), _format_agent(get_next_assignment(state, change))
    return f"The {DISPLAY_NAMES[change.side]} reviewer changed from {previous} to {selected}."


def encode_assignments(state: ReviewState, side: Side) -> list[dict[str, Any]]:
    return [
        {
            **item.settings.model_dump(include={"program", "model", "effort", "profile"}),
            "reported_model": item.reported_model,
            "turns": len(item.turn_rounds),
            "rounds": sorted(set(item.turn_rounds)),
        }
        for item in list_assignments(state, side)
    ]


def _format_agent(assignment: Assignment, format_value: Callable[[str], str] = str) -> str:
    settings = assignment.settings
    model = assignment.reported_model or settings.model
    options = (format_value(value) for value in (settings.effort, settings.profile) if value)
    details = ", ".join((format_value(model) if model else "default model", *options))
    return f"{get_display_name(settings.program)} ({details})"


def _describe_turns(assignment: Assignment) -> str:
    if not (rounds := sorted(set(assignment.turn_rounds))):
        return "no turn"
    groups = [
        [number for _, number in group] for _, group in groupby(enumerate(rounds), lambda pair: pair[1] - pair[0])
    ]
    ranges = ", ".join(f"{group[0]}–{group[-1]}" if len(group) > 1 else str(group[0]) for group in groups)
    return f"{format_count(len(assignment.turn_rounds), 'turn')} in round{'s' if len(rounds) > 1 else ''} {ranges}"

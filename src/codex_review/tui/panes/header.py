"""The two lines at the top of the screen: the scope and coverage, and the round, status, agents and usage."""

__lazy_modules__ = [
    "codex_review.agents.registry",
    "codex_review.debate.coverage",
    "codex_review.debate.state",
    "codex_review.report.coverage",
]

from collections.abc import Iterator
from pathlib import PurePath

from textual.content import Content

from codex_review.agents.registry import get_display_name
from codex_review.debate.coverage import (
    get_inherited_files,
    get_unread_pages,
    has_only_optional_files,
    is_coverage_complete,
)
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, SIDES, Side
from codex_review.report.coverage import format_page_fraction, get_current_readers
from codex_review.text import format_count, format_truncated_list
from codex_review.tui import labels
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.rendering import justify_line

_APP_NAME = Content.styled(" codex-review ", "bold $background on $primary")
_SESSION_LABELS = {"demo": " SCRIPTED DEMO ", "show": " READ-ONLY ", "replay": " REPLAY "}
_MIN_WIDTH_FOR_FULL_COVERAGE = 120
_MIN_WIDTH_FOR_PROGRESS_BAR = 120
_MAX_PROGRESS_BAR_LENGTH = 30
_MAX_LISTED_TEST_COUNT = 3


def render_header(view: ViewModel, now: float, width: int) -> list[Content]:
    session_label = Content.styled(_SESSION_LABELS.get(view.session_kind, ""), "bold $background on $warning")
    if (state := view.state) is None:
        return [justify_line(_APP_NAME, session_label, width), Content.styled(f" {view.status}…", "$muted")]
    progress = Content.assemble(" ", _format_round(state, width), "  ", _format_review_status(view, state))
    usage = _format_time_and_usage(view, state, now)
    available_width = width - progress.cell_length
    details = next((text for text in _generate_details(state, usage) if text.cell_length < available_width), usage)
    is_compact = width < _MIN_WIDTH_FOR_FULL_COVERAGE
    coverage = labels.join_labels(
        _format_coverage(view, state, is_compact), _format_inherited_coverage(state, is_compact)
    )
    status = Content.assemble(" ", coverage, " ", session_label)
    scope = _format_scope(state, width - _APP_NAME.cell_length - status.cell_length - 2)
    return [
        justify_line(Content.assemble(_APP_NAME, " ", scope), status, width),
        justify_line(progress, details.stylize_before("$muted"), width),
    ]


def _format_scope(state: ReviewState, max_width: int) -> Content:
    """Omit the previous review, the commit range, and then the file count, if the text exceeds `max_width`."""
    scope = state.start.scope
    commit_range = "..".join(commit[:7] for commit in (scope.base, scope.head) if commit)
    file_count = format_count(len(scope.files), "file") if scope.files else ""
    name = labels.join_labels((PurePath(scope.root).name, "bold"), scope.label)
    previous = f"continues {state.start.previous_review_id}" if state.start.previous_review_id else ""
    candidates = (
        labels.join_labels(name, (commit_range, "$muted"), (file_count, "$muted"), (previous, "$muted")),
        labels.join_labels(name, (commit_range, "$muted"), (file_count, "$muted")),
        labels.join_labels(name, (file_count, "$muted")),
    )
    return next((text for text in candidates if text.cell_length <= max_width), name)


def _format_coverage(view: ViewModel, state: ReviewState, is_compact: bool) -> Content:
    """Return the pages that each side has read, or a summary if none is unread."""
    if not is_coverage_complete(state):
        is_final = view.is_halted or state.phase is not ReviewPhase.BLIND
        symbol, style = ("! ", "bold $warning") if is_final else ("", "$muted")
        fractions = (
            Content.assemble(
                (DISPLAY_NAMES[side][0] if is_compact else DISPLAY_NAMES[side], f"${side}"),
                (f" {format_page_fraction(state, side)}", style if get_unread_pages(state, side) else "$muted"),
            )
            for side in SIDES
        )
        label = Content.styled(symbol + ("read" if is_compact else "Pages read:"), style)
        return Content(" " if is_compact else "  ").join([label, *fractions])
    if has_only_optional_files(state):
        return Content.styled("nothing to read", "$muted")
    if not (file_count := len(get_current_readers(state))):
        return Content()
    compact_text = f"✓ {file_count:,} read" if get_inherited_files(state) else "✓ all read"
    text = compact_text if is_compact else f"✓ Both read {format_count(file_count, 'required file')}"
    return Content.styled(text, "$muted")


def _format_inherited_coverage(state: ReviewState, is_compact: bool) -> labels.StyledText:
    file_count = len(get_inherited_files(state))
    amount = f"{file_count:,}" if is_compact else format_count(file_count, "file")
    return f"{amount} inherited" if file_count else "", "$muted"


def _format_time_and_usage(view: ViewModel, state: ReviewState, now: float) -> Content:
    elapsed_seconds = state.elapsed_seconds + (max(now - state.event.timestamp, 0) if view.is_clock_running else 0)
    cost = sum(agent.cost or 0 for agent in state.agent_states.values())
    text = labels.join_labels(labels.format_duration(elapsed_seconds), labels.format_usage(state.token_count, cost))
    return Content.assemble(text, " ")


def _generate_details(state: ReviewState, usage: Content) -> Iterator[Content]:
    """Yield the alternatives for the right side of the second line, longest first."""
    full_texts, short_texts = zip(*(_list_agent_descriptions(state, side) for side in SIDES), strict=True)
    for texts, name_length in ((full_texts, None), (short_texts, None), (short_texts, 1)):
        agents = Content("  ").join(
            Content.assemble((DISPLAY_NAMES[side][:name_length], f"${side}"), ": ", text)
            for side, text in zip(SIDES, texts, strict=True)
        )
        yield Content.assemble(agents, "   ", usage)
    yield Content.assemble(agents, " ")


def _list_agent_descriptions(state: ReviewState, side: Side) -> tuple[str, str]:
    """Return a full description of the agent, and only its model or, if that is unknown, its program."""
    settings = state.start.settings.get_agent_settings(side)
    program_name = get_display_name(settings.program)
    model = state.agent_states[side].model or settings.model
    parts = (program_name, model, settings.effort, "+web" if settings.web else None)
    full_text, short_text = " ".join(filter(None, parts)), model or program_name
    if any(change.side == side for change in state.reviewer_changes):
        return f"{full_text} (changed)", f"→ {short_text}"
    return full_text, short_text


def _format_round(state: ReviewState, width: int) -> Content:
    # A round that only drafts or judges contracts does not count towards `round_limit`.
    used_count, limit = len(state.finding_rounds), state.round_limit
    if state.round not in state.finding_rounds and state.debated_findings:
        used_count += 1
    fraction = f"{used_count}/{limit}"
    text = f"Round {fraction}" if used_count == state.round else f"Round {state.round} ({fraction} on findings)"
    if width < _MIN_WIDTH_FOR_PROGRESS_BAR or limit > _MAX_PROGRESS_BAR_LENGTH:
        return Content.styled(text, "bold")
    return Content.assemble((text, "bold"), " ", ("━" * used_count, "$primary"), ("╌" * (limit - used_count), "$faint"))


def _format_review_status(view: ViewModel, state: ReviewState) -> labels.StyledText:
    if len(view.active_sides) == len(SIDES):
        return "● Both review blind" if state.phase is ReviewPhase.BLIND else "● Both are answering", "$primary"
    if view.active_sides:
        side = view.active_sides[0]
        activity = "reviewing" if state.phase is ReviewPhase.BLIND else "answering"
        return f"● {DISPLAY_NAMES[side]} is {activity}", f"${side}"
    if test_ids := view.running_test_ids:
        return f"● Testing {format_truncated_list(test_ids, _MAX_LISTED_TEST_COUNT)}", "$primary"
    if state.failures:
        return "✗ Failed", "bold $error"
    if view.is_halted:
        return "■ Stopped", "bold $warning"
    if state.phase is ReviewPhase.PAUSED:
        return "▲ Deadlock", "bold $warning"
    return "Finished" if state.phase is ReviewPhase.FINISHED else "", "$muted"

"""Pane 7: the status and recent activity of each agent, which distinguishes a slow agent from an unresponsive one."""

__lazy_modules__ = [
    "codex_review.debate.coverage",
    "codex_review.debate.state",
    "codex_review.report.coverage",
    "codex_review.tui.panes.shards",
]

import re
from collections import deque
from collections.abc import Mapping
from functools import partial
from itertools import islice

from textual.content import Content

from codex_review.debate.coverage import is_coverage_complete
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import LOCAL, SIDES, Side
from codex_review.engine.session import Activity
from codex_review.report.coverage import is_follow_up
from codex_review.text import format_count
from codex_review.tui import labels
from codex_review.tui.panes.list_pane import format_pane_title
from codex_review.tui.panes.shards import format_shard_symbols, render_shard_rows
from codex_review.tui.view_model import ViewModel
from codex_review.tui.widgets.line_view import LineView
from codex_review.tui.widgets.rendering import justify_line

_IDLE_WARNING_SECONDS = 20
_IDLE_ERROR_SECONDS = 120
_MAX_ACTIVITY_COUNT = 200
_MAX_ACTIVITY_LENGTH = 400
_PAGE_DIRECTORY_PATTERN = re.compile(r"/\S*/pages/(local|codex)/")
"""Removed from an activity, because the absolute path of a page would push its file name out of the pane."""
_ACTIVITY_STYLES = {"thought": ("~", "italic $muted"), "retry": ("↺", "$warning"), "notice": ("!", "$warning")}
"""The symbol and the text style for each kind of activity."""


class ActivityPane(LineView, can_focus=True):
    def __init__(self, id: str, classes: str) -> None:
        super().__init__(id=id, classes=classes)
        self.border_title = format_pane_title(7, "Activity")
        self._recent_activity: deque[Activity] = deque(maxlen=_MAX_ACTIVITY_COUNT)
        self._latest_activity: dict[Side, Activity] = {}
        self._retry_times: dict[Side, list[float]] = {side: [] for side in SIDES}

    def drain_queue(self, queue: deque[Activity]) -> None:
        """Consume the current entries of `queue`. Entries that another thread appends meanwhile remain in it."""
        for _ in range(len(queue)):
            activity = queue.popleft()
            self._recent_activity.append(activity)
            self._latest_activity[activity.side] = activity
            if activity.kind == "retry":
                self._retry_times[activity.side].append(activity.timestamp)

    def update_view(self, view: ViewModel, last_activity_times: Mapping[Side, float], now: float) -> None:
        self.set_renderer(partial(self._render_agents, view, last_activity_times, now))

    def _render_agents(
        self, view: ViewModel, last_activity_times: Mapping[Side, float], now: float, width: int
    ) -> list[Content]:
        if (state := view.state) is None:
            return []
        statuses = {
            side: Content.assemble(
                labels.format_speaker(side),
                " ",
                self._format_agent_status(view, state, side, last_activity_times.get(side, 0), now),
            )
            for side in SIDES
        }
        if not self.styles.border_top[0]:
            # The compact layout has no border, and one line per active agent.
            return [
                Content.assemble(
                    statuses[side],
                    "  ",
                    format_shard_symbols(view, state, side)
                    if state.phase is ReviewPhase.BLIND and state.shard_count > 1
                    else self._format_current_activity(view, state, side),
                )
                for side in view.active_sides
            ]
        # After the blind review, the shards are displayed only while a page is unread.
        has_shard_rows = state.phase is ReviewPhase.BLIND or not is_coverage_complete(state)
        max_shard_row_count = self.size.height // len(SIDES) - 1
        lines = []
        for side, agent in state.agent_states.items():
            usage = Content.styled(labels.format_usage(agent.token_count, agent.cost), "$muted")
            lines.append(justify_line(statuses[side], usage, width))
            if has_shard_rows:
                lines += render_shard_rows(view, state, side, width, max_shard_row_count)
        if log_lines := self._render_activity_log(view, state, max(self.size.height - len(lines) - 1, 0)):
            lines += [Content.styled("─" * width, "$edge"), *log_lines]
        return lines

    def _render_activity_log(self, view: ViewModel, state: ReviewState, max_line_count: int) -> list[Content]:
        newest_first = (
            activity
            for activity in reversed(self._recent_activity)
            if view.is_latest or activity.timestamp <= state.event.timestamp
        )
        return [
            Content.assemble(_format_source(activity), " ", _format_activity(view, activity))
            for activity in reversed(list(islice(newest_first, max_line_count)))
        ]

    def _format_current_activity(self, view: ViewModel, state: ReviewState, side: Side) -> Content:
        activity, turns = self._latest_activity.get(side), state.get_turns(side)
        if activity and view.is_latest and any(activity.timestamp >= turn.start_time for turn in turns):
            return _format_activity(view, activity)
        return Content()

    def _format_agent_status(
        self, view: ViewModel, state: ReviewState, side: Side, last_activity_time: float, now: float
    ) -> Content | labels.StyledText:
        if side in state.failures:
            return "✗ failed", "bold $error"
        if not (turns := state.get_turns(side)):
            has_buffered_reply = state.buffered_reply and state.buffered_reply.side == side
            return ("✓ answered", "$muted") if has_buffered_reply else ("○ idle", "$muted")
        if view.is_halted:
            return "■ stopped", "$warning"
        has_follow_up = any(
            is_follow_up(state, side, shard) and state.get_agent_state(side, shard).turn
            for shard in range(state.shard_count)
        )
        follow_up_label = "follow-up" if has_follow_up else "", "$warning"
        if not view.is_clock_running:
            return labels.join_labels(
                ("‖ paused", "$muted") if view.is_paused else ("● working", "$primary"), follow_up_label
            )
        start_times = [turn.start_time for turn in turns]
        idle_seconds = now - max(last_activity_time, *start_times)
        retry_count = sum(retry_time >= min(start_times) for retry_time in self._retry_times[side])
        repair_count = sum(turn.rejection_count for turn in turns)
        return labels.join_labels(
            _format_heartbeat(now - min(start_times), idle_seconds, state.start.settings.idle_timeout),
            follow_up_label,
            (f"retry {retry_count}" if retry_count else "", "$warning"),
            (format_count(repair_count, "repair") if repair_count else "", "$warning"),
        )


def _format_heartbeat(turn_seconds: float, idle_seconds: float, idle_timeout: float) -> labels.StyledText:
    turn_duration, idle_duration = labels.format_duration(turn_seconds), labels.format_duration(idle_seconds)
    if idle_seconds >= min(_IDLE_ERROR_SECONDS, idle_timeout / 2):
        return f"▲ silent {idle_duration}, timeout {labels.format_duration(idle_timeout)}", "bold $error"
    if idle_seconds >= _IDLE_WARNING_SECONDS:
        return f"○ {turn_duration}, quiet for {idle_duration}", "$warning"
    return f"● {turn_duration}, active {max(int(idle_seconds), 0)}s ago", "$primary"


def _format_source(activity: Activity) -> Content:
    """Return the initial of the side, and the shard's number if there is one. "C#2" differs from the finding ID C2."""
    shard_suffix = "" if activity.shard is None else f"#{activity.shard + 1}"
    return Content.assemble((activity.side[0].upper(), f"${activity.side}"), (shard_suffix, "$muted"))


def _format_activity(view: ViewModel, activity: Activity) -> Content:
    if view.is_pre_analysis_hidden and activity.side == LOCAL:
        return Content.styled("░░░░░░░░ masked", "$faint")
    symbol, style = _ACTIVITY_STYLES.get(activity.kind, ("›", ""))
    return Content.assemble(
        (f"{symbol} ", "$faint"), (_PAGE_DIRECTORY_PATTERN.sub("", activity.text[:_MAX_ACTIVITY_LENGTH]), style)
    )

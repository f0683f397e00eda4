"""The layout of the main screen: its panes, their shared selection, focus and zoom."""

__lazy_modules__ = [
    "codex_review.debate.state",
    "codex_review.tui.documents.blocks",
    "codex_review.tui.panes.caption",
    "codex_review.tui.panes.timeline",
]

from collections.abc import Callable
from functools import partial

from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content
from textual.screen import Screen
from textual.timer import Timer
from textual.widget import Widget

from codex_review.debate.state import ReviewState
from codex_review.engine.session import Session
from codex_review.tui.documents.blocks import Block, render_block, style_prose
from codex_review.tui.panes.activity import ActivityPane
from codex_review.tui.panes.banner import render_banner
from codex_review.tui.panes.caption import get_caption
from codex_review.tui.panes.contracts import ContractsPane
from codex_review.tui.panes.detail import DetailPane
from codex_review.tui.panes.discussion import DiscussionPane
from codex_review.tui.panes.findings import CodexFindingsPane, PreAnalysisPane
from codex_review.tui.panes.header import render_header
from codex_review.tui.panes.list_pane import ListPane
from codex_review.tui.panes.matrix import MatrixPane
from codex_review.tui.panes.tab_strip import render_tab_strip
from codex_review.tui.panes.timeline import render_timeline
from codex_review.tui.playback import PlaybackCursor
from codex_review.tui.view_model import ViewModel, hide_pre_analysis, is_first_round
from codex_review.tui.widgets.line_view import LineView
from codex_review.tui.widgets.virtual_list import ListSelection, VirtualList

_MAX_CAPTION_LINE_COUNT = 2


class BaseScreen(Screen[None]):
    AUTO_FOCUS = ""
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-medium"), (140, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (30, "-tall")]  # noqa: RUF012

    def __init__(self, session: Session, get_time: Callable[[], float]) -> None:
        super().__init__()
        self.session = session
        self.get_time = get_time
        self.playback_cursor = PlaybackCursor(session)
        self.view_model = ViewModel(session.kind)
        self.selected_id: str | None = None
        self.filter_text = ""
        self.is_pre_analysis_hidden = session.kind == "demo"
        self.is_following_caption = self.view_model.is_playback
        """Whether the caption sets the selection. False once the user has selected an item."""
        self._view_model_inputs: tuple[object, ...] = ()
        self._playback_timer: Timer | None = None

        self.header = LineView(id="header")
        self.banner = LineView(id="banner")
        self.matrix = MatrixPane(self._handle_list_selection, "matrix", "pane -active")
        self.contracts = ContractsPane(self._handle_list_selection, "contracts", "pane")
        self.list_panes: list[ListPane] = [
            PreAnalysisPane(self._handle_list_selection, "local", "pane"),
            CodexFindingsPane(self._handle_list_selection, "codex", "pane"),
            self.matrix,
            self.contracts,
        ]
        self.detail = DetailPane("detail", "pane")
        self.discussion = DiscussionPane("discussion", "pane", auto_scroll=True)
        self.activity = ActivityPane("activity", "pane")
        self.caption = LineView(id="caption")
        self.timeline = LineView(id="timeline")
        self.key_bar = LineView(id="key-bar")
        self._active_list: ListPane = self.matrix
        """The list that had the focus last. The compact layout displays only this one."""
        self.selection_pane: VirtualList = self.matrix
        """The pane that set `selected_id`. In the contracts pane, the ID denotes the contract, not the finding."""

    @property
    def is_compact_layout(self) -> bool:
        return self.has_class("-narrow") or self.has_class("-short")

    def compose(self) -> ComposeResult:
        yield Container(self.header, self.banner, id="top")
        small_lists = (pane for pane in self.list_panes if pane is not self.matrix)
        yield Container(*small_lists, self.matrix, id="lists")
        yield Container(self.detail, Container(self.discussion, self.activity, id="side"), id="lower")
        yield Container(self.caption, self.timeline, self.key_bar, id="bottom")

    def on_mount(self) -> None:
        self._clock_timer = self.set_interval(1, self._update_clocks, pause=True)
        self.set_focus(self.matrix)
        self.refresh_view()

    def on_resize(self) -> None:
        # Screen sets the breakpoint classes after this handler.
        self.call_next(self.update_list_titles)

    def set_focus(self, widget: Widget | None, scroll_visible: bool = True, from_app_focus: bool = False) -> None:
        if isinstance(widget, ListPane) and widget is not self._active_list:
            self._active_list.remove_class("-active")
            self._active_list = widget.add_class("-active")
            self.update_list_titles()
        super().set_focus(widget, scroll_visible, from_app_focus)

    def update_list_titles(self) -> None:
        has_tabs = self.is_compact_layout and not self.maximized
        for pane in self.list_panes:
            is_tab_strip = has_tabs and pane is self._active_list
            pane.border_title = render_tab_strip(self.list_panes, pane) if is_tab_strip else pane.pane_title

    def refresh_view(self) -> None:
        """Update the screen from the session. The panes are rebuilt only if an input of the view model has changed."""
        session, cursor = self.session, self.playback_cursor
        cursor.sync_history()
        self.activity.drain_queue(session.activity)
        inputs = (
            id(cursor.state),
            len(cursor.visible_indexes),
            session.kind,
            session.status,
            session.is_running,
            session.retry_timestamp,
            session.playback_clock.is_paused,
            session.playback_clock.speed,
            self.is_pre_analysis_hidden,
            self.filter_text,
        )
        if inputs != self._view_model_inputs:
            self._view_model_inputs = inputs
            self.view_model = self._create_view_model(cursor.state)
            self.update_panes()
        self._update_clocks()

    def update_panes(self) -> None:
        view_model = self.view_model
        for pane in self.list_panes:
            pane.update_view(view_model)
        self.update_list_titles()
        self.activity.set_class(bool(view_model.state and view_model.state.is_finished), "-finished")
        self.discussion.update_view(view_model)
        self.banner.set_renderer(partial(render_banner, view_model))
        if view_model.is_playback:
            self._update_playback_widgets()
        self.select_item(self._resolve_selected_id())
        if view_model.is_clock_running or view_model.retry_timestamp is not None:
            self._clock_timer.resume()
        else:
            self._clock_timer.pause()
        self._schedule_next_frame()

    def select_item(self, item_id: str | None) -> None:
        self.selected_id = item_id
        for pane in self.list_panes:
            pane.highlight_key(item_id)
        source = self._get_navigated_list()
        self.detail.position_label = f"{source.cursor_index + 1:,}/{len(source.items):,}" if item_id in source else ""
        self.detail.update_view(self.view_model, item_id, self.selection_pane is self.contracts)

    def action_select_adjacent(self, direction: int) -> None:
        """Select the next or previous item without changing the focus or the zoom."""
        self._get_navigated_list().action_move(direction)

    def action_pane(self, pane_number: int) -> None:
        panes = (*self.list_panes, self.detail.main_column, self.discussion, self.activity)
        self._focus_pane(panes[pane_number - 1])

    def action_cycle(self, direction: int) -> None:
        panes: list[Widget] = [*self.list_panes]
        for pane in (self.detail.side_column, self.detail.main_column, self.discussion):
            if pane.display or (self.maximized and pane is self.discussion):
                panes.append(pane)
        if self.focused in panes:
            self._focus_pane(panes[(panes.index(self.focused) + direction) % len(panes)])
        else:
            self._focus_pane(panes[0] if direction > 0 else panes[-1])

    def action_zoom(self) -> None:
        if self.maximized is None:
            self._maximize_pane(self.focused or self.matrix)
            return
        was_detail_maximized = self.maximized is self.detail
        self.maximized = None
        if was_detail_maximized or (self.is_compact_layout and self.focused not in self.list_panes):
            self.set_focus(self.selection_pane)

    def action_read(self) -> None:
        if self.maximized is self.detail:
            self.action_zoom()
        else:
            self._maximize_pane(self.detail.main_column)

    def action_diff(self) -> None:
        self.detail.is_diff_shown = not self.detail.is_diff_shown
        self.detail.update_content()

    def _get_navigated_list(self) -> VirtualList:
        """Return `selection_pane`, or another list if that one does not contain the selection."""
        panes = (self.selection_pane, self.matrix, self.contracts)
        return next((pane for pane in panes if self.selected_id in pane), self.matrix)

    def _handle_list_selection(self, selection: ListSelection) -> None:
        self.is_following_caption = False
        self.selection_pane = selection.source
        self.select_item(selection.key)
        if selection.is_double_click:
            self.action_read()

    def _focus_pane(self, pane: Widget) -> None:
        is_collapsed = self.is_compact_layout and pane in (self.discussion, self.activity)
        if self.maximized or is_collapsed:
            self._maximize_pane(pane)
        self.set_focus(pane)
        if isinstance(pane, ListPane):
            pane.action_move(0)  # selects the row at the pane's cursor

    def _maximize_pane(self, pane: Widget) -> None:
        self.maximized = self.detail if pane.parent is self.detail else pane
        self.set_focus(pane)

    def _create_view_model(self, state: ReviewState | None) -> ViewModel:
        hidden_finding_count = None
        if state and self.is_pre_analysis_hidden and is_first_round(state):
            state, hidden_finding_count = hide_pre_analysis(state)
        return ViewModel(
            session_kind=self.session.kind,
            state=state,
            status=self.session.status,
            is_latest=self.playback_cursor.is_at_latest,
            is_running=self.session.is_running,
            is_paused=self.session.playback_clock.is_paused,
            hidden_finding_count=hidden_finding_count,
            filter_text=self.filter_text,
            retry_timestamp=self.session.retry_timestamp,
        )

    def _update_playback_widgets(self) -> None:
        caption = get_caption(self.view_model)
        block = Block(style_prose(caption.text, "italic"), Content.styled("» ", "bold $primary"))
        self.caption.set_renderer(
            lambda width: render_block(block, width, _MAX_CAPTION_LINE_COUNT) if caption.text else []
        )
        self.timeline.set_renderer(partial(render_timeline, self.playback_cursor, self.view_model))
        if self.is_following_caption and caption.item_id:
            self.selected_id = caption.item_id
            self.selection_pane = self.contracts if caption.is_contract else self.matrix

    def _resolve_selected_id(self) -> str | None:
        """Return the canonical form of `selected_id` if it is still listed, else the first listed ID."""
        if (state := self.view_model.state) is None:
            return None
        first_ids = [pane.items[0].key for pane in (self.matrix, self.contracts) if pane.items]
        candidate_ids = map(state.resolve_alias, [self.selected_id or "", *first_ids])
        return next((item_id for item_id in candidate_ids if item_id in self.matrix or item_id in self.contracts), None)

    def _update_clocks(self) -> None:
        if self.view_model.retry_timestamp is not None:
            self.banner.set_renderer(partial(render_banner, self.view_model))
        current_time = self.get_time()
        self.header.set_renderer(partial(render_header, self.view_model, current_time))
        self.activity.update_view(self.view_model, self.session.last_activity_time, current_time)

    def _schedule_next_frame(self) -> None:
        if self._playback_timer:
            self._playback_timer.stop()
        delay = self.playback_cursor.frame_delay
        self._playback_timer = None if delay is None else self.set_timer(delay, self._show_next_frame)

    def _show_next_frame(self) -> None:
        self.playback_cursor.seek_to(self.playback_cursor.position + 1)
        self.refresh_view()

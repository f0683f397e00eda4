"""The dialog that previews a publication, and posts it after confirmation."""

import asyncio
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from codex_review.debate.state import ReviewState
from codex_review.errors import ReviewError
from codex_review.publishing.publication import Publication, post_publication, prepare_publication
from codex_review.text import replace_control_characters
from codex_review.tui.dialogs.base import CLOSE_BUTTON, Dialog
from codex_review.tui.documents.blocks import BLANK_LINE, Block
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.hints import create_button
from codex_review.tui.widgets.text_view import TextView


class PublishDialog(Dialog[None]):
    """All requests to the forge run in a thread."""

    CSS_PATH = get_stylesheet_path("publish")
    BINDINGS: ClassVar[list[BindingType]] = [Binding("Y", "post"), Binding("r", "retry")]

    def __init__(self, state: ReviewState, review_directory: Path) -> None:
        super().__init__("Publish")
        self._state = state
        self._review_directory = review_directory
        self._text_view = TextView()
        self._publication: Publication | None = None
        """Set only while its preview is displayed, so that an early or repeated key posts nothing."""
        self._is_posting = False
        self._has_failed = False

    def compose_body(self) -> ComposeResult:
        yield self._text_view

    def on_mount(self) -> None:
        self._start_preview()

    def action_post(self) -> None:
        if publication := self._publication:
            self._publication, self._is_posting = None, True
            self._show_status("Posting…", "italic $muted")
            self.run_worker(self._post_publication(publication))

    def action_retry(self) -> None:
        if self._has_failed:
            self._start_preview()

    def action_close(self) -> None:
        if self._is_posting:
            self.notify("Posting is in progress. Wait for its result.", severity="warning")
        else:
            super().action_close()

    def _start_preview(self) -> None:
        self._has_failed = False
        self._show_status("Reading the request…", "italic $muted")
        self.run_worker(self._load_preview())

    async def _load_preview(self) -> None:
        try:
            publication = await asyncio.to_thread(prepare_publication, self._state, self._review_directory)
        except (ReviewError, OSError) as error:
            self._show_error(error)
            return
        if publication.is_empty:
            self._show_status(publication.format_actions(), "$success")
        else:
            self._publication = publication
            self._show_status(publication.format_actions(), "bold", publication.format_preview())

    async def _post_publication(self, publication: Publication) -> None:
        try:
            result = await asyncio.to_thread(post_publication, publication)
        except (ReviewError, OSError) as error:
            self._is_posting = False
            self._show_error(error)
        else:
            self._is_posting = False
            self._show_status(result, "$success")

    def _show_error(self, error: Exception) -> None:
        self._has_failed = True
        self._show_status(str(error), "$error")

    def _show_status(self, status: str, style: str, preview: str = "") -> None:
        self._text_view.set_document(partial(_render_text, status, style, preview), key=status)
        buttons = [create_button("Y", "Post", "post")] if self._publication else []
        buttons += [create_button("r", "Retry", "retry")] if self._has_failed else []
        self.set_buttons([] if self._is_posting else [*buttons, CLOSE_BUTTON])


def _render_text(status: str, style: str, preview: str) -> Iterator[Block]:
    """The preview is the Markdown source, exactly as it will be posted."""
    for line in replace_control_characters(status).splitlines():
        yield Block(Content.styled(line, style))
    yield BLANK_LINE
    for line in preview.expandtabs(4).splitlines():
        yield Block(Content(line))

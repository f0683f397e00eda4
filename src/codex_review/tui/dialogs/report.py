"""The dialog that shows, copies and saves the Markdown report."""

__lazy_modules__ = ["codex_review.tui.dialogs.text_input"]

import asyncio
from functools import partial
from pathlib import Path
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from codex_review.debate.state import ReviewState
from codex_review.report.markdown import render_markdown_report
from codex_review.text import replace_control_characters
from codex_review.tui.clipboard import copy_text
from codex_review.tui.dialogs.base import CLOSE_BUTTON, Dialog
from codex_review.tui.dialogs.confirm import request_confirmation
from codex_review.tui.dialogs.text_input import TextInputDialog
from codex_review.tui.documents.blocks import create_paragraph
from codex_review.tui.documents.markdown import render_markdown
from codex_review.tui.theme import get_stylesheet_path
from codex_review.tui.widgets.hints import create_button
from codex_review.tui.widgets.text_view import TextView


class ReportDialog(Dialog[None]):
    CSS_PATH = get_stylesheet_path("report")
    BINDINGS: ClassVar[list[BindingType]] = [Binding("c", "copy"), Binding("s", "save"), Binding("r", "close")]

    def __init__(self, state: ReviewState, review_directory: Path | None) -> None:
        super().__init__("Report")
        self._state = state
        self._review_directory = review_directory
        self._report_view = TextView()

    def compose_body(self) -> ComposeResult:
        yield self._report_view

    def on_mount(self) -> None:
        self._report_view.set_document(lambda: [create_paragraph("Generating the report…", "italic $muted")])
        self.set_buttons([create_button("c", "Copy", "copy"), create_button("s", "Save", "save"), CLOSE_BUTTON])
        self.run_worker(self._load_report())

    def action_copy(self) -> None:
        copy_text(self.app, render_markdown_report(self._state), self._review_directory)

    def action_save(self) -> None:
        # The ID of a replayed review comes from an untrusted journal, so it can contain path separators.
        review_id = "".join(filter(str.isalnum, self._state.start.id))
        default_path = f"~/codex-review-{review_id}.md"
        dialog = TextInputDialog("Save the report", "Path of the Markdown file:", "Save", default_path)
        self.app.push_screen(dialog, self._save_report)

    async def _load_report(self) -> None:
        report = await asyncio.to_thread(render_markdown_report, self._state)
        self._report_view.set_document(partial(render_markdown, report))

    def _save_report(self, path_text: str | None, should_overwrite: bool = False) -> None:
        """Write the report to `path_text`. An existing file requires confirmation unless `should_overwrite` is set."""
        if not path_text:
            return
        try:
            path = Path(path_text).expanduser().absolute()
            with path.open("w" if should_overwrite else "x", encoding="utf-8") as file:
                file.write(render_markdown_report(self._state))
        except FileExistsError:
            question = replace_control_characters(f"{path_text} exists. Overwrite it?")
            on_accept = partial(self._save_report, path_text, should_overwrite=True)
            request_confirmation(self.app, question, "Overwrite", "Cancel", on_accept)
        except (OSError, RuntimeError, ValueError) as error:
            message = f"Cannot save to {path_text}: {getattr(error, 'strerror', error)}"
            self.notify(replace_control_characters(message), severity="error", markup=False)
        else:
            self.notify(replace_control_characters(f"Saved to {path}"), markup=False)

"""The title and the location of a finding, as the list panes display them."""

__lazy_modules__ = [
    "codex_review.debate.findings",
    "codex_review.debate.scope",
    "codex_review.debate.state",
    "codex_review.tui.documents.inline",
]

from rich.cells import cell_len
from textual.content import Content

from codex_review.debate.findings import Finding
from codex_review.debate.scope import Citation
from codex_review.debate.state import ReviewState
from codex_review.text import collapse_whitespace
from codex_review.tui import labels
from codex_review.tui.documents.inline import render_inline_text

CLOSED_STATUSES = ("withdrawn", "dismissed", "fixed")
_MAX_TITLE_LENGTH = 500


def format_title_cell(state: ReviewState, finding: Finding, title: str, citation: Citation | None = None) -> Content:
    """Return `title` after its markers, which truncation therefore keeps. `citation` defaults to the finding's."""
    style = "strike $muted" if finding.status in CLOSED_STATUSES else ""
    return Content.assemble(
        labels.format_unverified_marker(citation or finding.citation),
        labels.format_thread_marker(finding),
        labels.format_continuity_label(state, finding),
        render_inline_text(collapse_whitespace(title[:_MAX_TITLE_LENGTH]), style),
    )


def measure_location_cell(citation: Citation) -> int:
    return cell_len(labels.format_location(citation))


def format_location_cell(citation: Citation, width: int) -> Content:
    """Return `path:line` in at most `width` cells."""
    directory, separator, name = labels.shorten_location(labels.format_location(citation), width).rpartition("/")
    return Content.assemble((directory + separator, "$muted"), (name, "$literal"))

"""The dialogs for the user's own finding, a note or question, and a dismissal."""

from textual.app import ComposeResult
from textual.content import Content

from codex_review.debate.events import Asked, FindingAdded, Noted, Ruled
from codex_review.debate.findings import Finding
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, SEVERITIES, SIDES
from codex_review.text import collapse_whitespace, replace_control_characters
from codex_review.tui.dialogs.text_input import OptionDialog, TextAreaDialog
from codex_review.tui.widgets.line_view import LineView

_MAX_SUBJECT_LENGTH = 200
_MAX_LOCATION_LENGTH = 50


class FindingDialog(OptionDialog[FindingAdded]):
    """Dismisses with a finding at a line. The draft is kept across lines, so that the user can correct the line."""

    def __init__(self, path: str, line: int, is_removed_line: bool, line_text: str) -> None:
        location = collapse_whitespace(replace_control_characters(f"{path}:{line}"))
        if len(location) > _MAX_LOCATION_LENGTH:
            location = f"…{location[-_MAX_LOCATION_LENGTH:]}"
        options = [
            (severity, FindingAdded(path=path, line=line, text="", severity=severity, is_removed_line=is_removed_line))
            for severity in SEVERITIES
        ]
        description = "The first line is the title. Both agents give their position on it."
        super().__init__(f"Your finding at {location}", description, "Add", options, SEVERITIES.index("major"))
        self.draft_key = "finding"
        gutter = (f"{line} removed │ ", "$error") if is_removed_line else (f"{line} │ ", "$muted")
        code = collapse_whitespace(replace_control_characters(line_text.strip()[:_MAX_SUBJECT_LENGTH]))
        self._cited_line = Content.assemble(gutter, code)

    def compose_body(self) -> ComposeResult:
        yield LineView(id="cited-line")
        yield from super().compose_body()

    def on_mount(self) -> None:
        self.query_one("#cited-line", LineView).set_renderer(lambda width: [self._cited_line])


class NoteDialog(OptionDialog[Asked | Noted]):
    """Dismisses with a question about `finding`, to both agents or to one, or with a general note."""

    def __init__(self, state: ReviewState, finding: Finding | None) -> None:
        options: list[tuple[str, Asked | Noted]] = [("general note", Noted(text=""))]
        title, description = "Note to both agents", _describe_note(state)
        if finding:
            recipients = {"both agents": SIDES} | {DISPLAY_NAMES[side]: (side,) for side in SIDES}
            options[:0] = [(label, Asked(id=finding.id, text="", sides=sides)) for label, sides in recipients.items()]
            title = f"Ask about {finding.id}"
            lines = [_format_title(finding), "The answers appear in this finding's thread.", *_list_questions(state)]
            description = "\n".join(lines)
        super().__init__(title, description, "Send", options)


class DismissalDialog(TextAreaDialog[Ruled]):
    """Dismisses with the ruling that dismisses `finding`. The text is its optional reason."""

    is_text_required = False

    def __init__(self, finding: Finding) -> None:
        description = f"{_format_title(finding)}\nThe reason is optional. u undoes this until an agent receives it."
        super().__init__(f"Dismiss {finding.id}", description, "Dismiss")
        self._finding_id = finding.id

    def create_result(self, text: str) -> Ruled:
        return Ruled(id=self._finding_id, severity=None, reason=text)


def _format_title(finding: Finding) -> str:
    return collapse_whitespace(finding.title[:_MAX_SUBJECT_LENGTH])


def _list_questions(state: ReviewState) -> list[str]:
    return [f"? {question}" for entry in state.log[-2:] for question in entry.questions]


def _describe_note(state: ReviewState) -> str:
    """Return the agents' latest questions, or the effect of a note."""
    if state.phase is ReviewPhase.FINISHED:
        return "The review is finished. A note reopens it, and both agents take another turn."
    return "\n".join(_list_questions(state)) or "Both agents receive the note in their next turn."

"""Prepares a user decision for the journal."""

from pathlib import Path

from codex_review.debate import events as ev
from codex_review.debate.reply_parser import map_strings
from codex_review.engine.options import FindingOption
from codex_review.errors import InvalidInputError
from codex_review.filesystem import get_relative_path
from codex_review.redaction import sanitize_text
from codex_review.text import replace_control_characters
from codex_review.workspace.workspace import Workspace


def create_finding_event(option: FindingOption, root: Path) -> ev.FindingAdded:
    """Raises InvalidInputError if `option.path` is outside `root`. A link in its last component is not resolved."""
    if not (path := get_relative_path(option.path.parent.resolve() / option.path.name, root)):
        raise _create_citation_error(f"{option.path}:{option.line}", f"the path is outside {root}", option.text)
    return ev.FindingAdded(path=path, line=option.line, text=option.text, severity=option.severity)


def prepare_decision(decision: ev.Decision, workspace: Workspace) -> ev.Decision:
    """Return `decision` with sanitized strings and, for a FindingAdded, with its citation and quote.

    Raises InvalidInputError if the cited line does not exist. The message has the finding's text, so it is not lost.
    """
    sanitized = decision.model_validate(map_strings(dict(decision), sanitize_text))
    if not isinstance(decision, ev.FindingAdded):
        return sanitized
    path = replace_control_characters(decision.path)
    try:
        citation, quote = workspace.citations.cite_line(path, decision.line, decision.is_removed_line)
    except InvalidInputError as error:
        raise _create_citation_error(f"{path}:{decision.line}", str(error), decision.text) from None
    return sanitized.model_copy(update={"citation": citation, "quote": quote or None})


def _create_citation_error(location: str, cause: str, text: str) -> InvalidInputError:
    return InvalidInputError(sanitize_text(f"Cannot add a finding at {location}: {cause}. Its text was: {text}"))

"""Converts a contract's edits to a suggestion block, which GitHub and GitLab can commit."""

import re
from dataclasses import dataclass

from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.forges import ForgeName
from codex_review.redaction import PLACEHOLDER_PATTERN
from codex_review.report.escaping import get_fence, has_quick_action
from codex_review.report.evidence import get_draft_evidence
from codex_review.report.local_paths import replace_local_paths

_MAX_LINE_DISTANCE = 12
_MAX_REPLACEMENT_LENGTH = 10_000
_HUNK_HEADER_PATTERN = re.compile(r"^@@ -(\d+),(\d+) \+\d+,\d+ @@\n", re.MULTILINE)
_ALTERED_TEXT_PATTERN = re.compile(f"{PLACEHOLDER_PATTERN}|\ufffd")
"""Matches where redaction or sanitization changed the stored text, which then differs from the file."""


@dataclass(frozen=True)
class Suggestion:
    """Replaces the lines from `start_line` to `end_line`, inclusive. The range contains `line`, the finding's line.

    On GitHub the comment must span exactly this range. On GitLab it must be anchored at `line`.
    """

    path: str
    line: int
    start_line: int
    end_line: int
    replacement_lines: tuple[str, ...]


@dataclass(frozen=True)
class _LineChanges:
    """Keyed by line number in the reviewed file."""

    old_lines: dict[int, str]
    new_lines: dict[int, list[str]]
    """The lines that replace each line of `old_lines`."""


def find_suggestion(state: ReviewState, finding: Finding) -> Suggestion | None:
    """Return the edits of the settled contract of `finding`, if they did not fail and all lie around its line."""
    citation = finding.citation
    contract = next((contract for contract in state.settled_contracts if contract.id == finding.id), None)
    evidence = contract and get_draft_evidence(state, contract.draft)
    if not evidence or evidence.edits_error or citation.state != "verified" or not (citation.path and citation.line):
        return None
    if any(edit.path.removeprefix("./") != citation.path for edit in evidence.edits):
        return None
    if not (changes := _parse_line_changes(evidence.edits_diff)):
        return None
    changed_numbers = [number for number, line in changes.old_lines.items() if changes.new_lines[number] != [line]]
    if not changed_numbers or any(abs(number - citation.line) > _MAX_LINE_DISTANCE for number in changed_numbers):
        return None

    start_line, end_line = min(citation.line, *changed_numbers), max(citation.line, *changed_numbers)
    new_lines = _get_unchanged_lines(finding, changes) | changes.new_lines
    if any(number not in new_lines for number in range(start_line, end_line + 1)):
        return None
    replacement_lines = tuple(line for number in range(start_line, end_line + 1) for line in new_lines[number])
    if not _is_publishable(state, replacement_lines):
        return None
    return Suggestion(citation.path, citation.line, start_line, end_line, replacement_lines)


def format_suggestion(suggestion: Suggestion, forge: ForgeName) -> str:
    text = "".join(f"{line}\n" for line in suggestion.replacement_lines)
    offsets = f":-{suggestion.line - suggestion.start_line}+{suggestion.end_line - suggestion.line}"
    fence = get_fence(text)
    return f"{fence}suggestion{offsets if forge == 'gitlab' else ''}\n{text}{fence}"


def _parse_line_changes(diff: str) -> _LineChanges | None:
    """Parse the diff of one file. Return None for a new file, or if sanitization split a line."""
    changes = _LineChanges({}, {})
    _, *fields = _HUNK_HEADER_PATTERN.split(diff)
    for start, count, body in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        number = int(start) - 1
        leading_lines: list[str] = []
        added_lines = leading_lines
        for line in body.removesuffix("\n").split("\n"):
            sign, text = line[:1], line[1:]
            if sign == "+":
                added_lines.append(text)
            elif sign in (" ", "-"):
                number += 1
                changes.old_lines[number] = text
                added_lines = changes.new_lines[number] = [text] if sign == " " else []
            elif sign != "\\":
                return None
        if count == "0" or number != int(start) + int(count) - 1:
            return None
        changes.new_lines[int(start)][:0] = leading_lines
    return changes


def _get_unchanged_lines(finding: Finding, changes: _LineChanges) -> dict[int, list[str]]:
    """Return the untruncated lines of the citation's excerpt, unless it is of other content than `changes`."""
    numbered_lines = enumerate(finding.citation.code.split("\n"), finding.citation.first_line)
    lines = {number: line for number, line in numbered_lines if not line.endswith("…")}
    if finding.is_inherited or any(lines.get(number, line) != line for number, line in changes.old_lines.items()):
        return {}
    return {number: [line] for number, line in lines.items()}


def _is_publishable(state: ReviewState, replacement_lines: tuple[str, ...]) -> bool:
    """A suggestion is committed verbatim, so text that would need escaping is rejected."""
    text = "\n".join(replacement_lines)
    return not (
        replacement_lines == ("",)  # a forge would read it as a deletion
        or len(text) > _MAX_REPLACEMENT_LENGTH
        or _ALTERED_TEXT_PATTERN.search(text)
        or has_quick_action(text)
        or replace_local_paths(state.start.scope, text) != text
    )

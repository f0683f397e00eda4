"""Finds the lines of a request's diff, as the forge lists it, to which a comment can be attached."""

from collections.abc import Iterable
from typing import NamedTuple

from codex_review.debate.findings import Finding
from codex_review.git.diff import DiffLine, FileDiff
from codex_review.publishing.forge import ChangedFile
from codex_review.redaction import redact_secrets
from codex_review.text import collapse_whitespace, replace_control_characters
from codex_review.workspace.citation_checker import REMOVED_NOTE


class Anchor(NamedTuple):
    file: ChangedFile
    line: DiffLine


class RequestDiff:
    """`files` and `diffs` are keyed by the sanitized path, which citations have."""

    def __init__(self, files: Iterable[ChangedFile]) -> None:
        self.files = {replace_control_characters(file.path): file for file in files}
        self.diffs = {path: FileDiff.parse_text(file.patch) for path, file in self.files.items()}
        self._new_paths = {replace_control_characters(file.old_path): path for path, file in self.files.items()}

    def find_anchor(self, finding: Finding) -> Anchor | None:
        """Return the line that `finding` cites, or None if the citation is unverified or outside every hunk."""
        citation = finding.citation
        if citation.state != "verified" or citation.path is None or citation.line is None:
            return None
        path = citation.path
        if REMOVED_NOTE in citation.note:
            path = path if path in self.files else self._new_paths.get(path, path)
            line = self._find_removed_line(path, citation.line, finding.cited_record.quote or "")
        else:
            line = next(iter(self.find_new_lines(path, citation.line, citation.line)), None)
        return Anchor(self.files[path], line) if line else None

    def find_new_lines(self, path: str, first_number: int, last_number: int) -> list[DiffLine]:
        """Return the new lines from `first_number` to `last_number`, or [] unless one hunk has them all."""
        for hunk in self.diffs[path].hunks if path in self.diffs else ():
            lines = [line for line in hunk.lines if first_number <= (line.new_number or 0) <= last_number]
            if len(lines) == last_number - first_number + 1:
                return lines
        return []

    def _find_removed_line(self, path: str, cited_number: int, quote: str) -> DiffLine | None:
        """The review's base can differ from the request's, so the line is identified by its text and new position.

        `cited_number` is that of the next new line, or of the last one. In a deleted file it is the old number.
        """
        lines = self.diffs[path].lines if path in self.diffs else ()
        is_deleted = all(line.sign == "-" for line in lines)
        quoted_line = collapse_whitespace(quote.strip().partition("\n")[0])
        matches = (
            line
            for line in lines
            if line.sign != "+"
            and (line.old_position if is_deleted else line.new_position) - cited_number in (0, 1)
            and quoted_line in collapse_whitespace(redact_secrets(line.text))
        )
        return next(matches, None) if quoted_line else None

"""The hidden first line of each comment, which is the only state that publishing keeps.

Only the first line of a body is parsed. This program writes that line, so an agent's text cannot forge a marker.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from codex_review.debate.findings import Finding, FindingRecord
from codex_review.git.diff import DiffLine
from codex_review.publishing.forge import ChangedFile, PostedComment
from codex_review.publishing.request_diff import Anchor, RequestDiff
from codex_review.text import collapse_whitespace

SUMMARY_MARKER = "<!-- codex-review summary -->"
_FINDING_MARKER_PATTERN = re.compile(r"<!-- codex-review finding (\w+) (\w+) (\w+) (\w+) -->")


class FindingMarker(NamedTuple):
    record_key: str
    """Equal along a chain of reviews, also after a rename or an edit of the cited code."""
    line_key: str
    """Equal in independent reviews that cite the same line."""
    quote_key: str
    """Equal in independent reviews that quote the same code, also after the fix."""
    path_key: str

    def format_line(self) -> str:
        return f"<!-- codex-review finding {' '.join(self)} -->"


class Thread(NamedTuple):
    id: str
    marker: FindingMarker
    is_resolved: bool


def create_marker(finding: Finding, anchor: Anchor | None) -> FindingMarker:
    path = finding.citation.path or ""
    return FindingMarker(
        _compute_record_key(finding.records[0]),
        _compute_line_key(*anchor) if anchor else "",
        _compute_key(path, finding.cited_record.quote or ""),
        _compute_key(anchor.file.path if anchor else path),
    )


def find_summary(comments: Iterable[PostedComment]) -> PostedComment | None:
    return next((item for item in comments if not item.is_inline and _get_first_line(item) == SUMMARY_MARKER), None)


def list_threads(comments: Iterable[PostedComment]) -> list[Thread]:
    return [
        Thread(comment.id, FindingMarker(*match.groups()), comment.is_resolved)
        for comment in comments
        if comment.is_inline and (match := _FINDING_MARKER_PATTERN.fullmatch(_get_first_line(comment)))
    ]


def match_threads(findings: Sequence[Finding], threads: Sequence[Thread], diff: RequestDiff) -> dict[str, Thread]:
    """Return the thread of each finding that has one, by finding ID. Earlier `findings` have precedence.

    A thread belongs to at most one finding, because two defects can share a line.
    """
    markers = {finding.id: create_marker(finding, diff.find_anchor(finding)) for finding in findings}
    remaining_threads = sorted(threads, key=lambda thread: thread.is_resolved)
    matches: dict[str, Thread] = {}
    for field in ("record_key", "quote_key", "line_key"):
        for finding in findings:
            # The line of a fixed finding has other code by now.
            if finding.id in matches or (field == "line_key" and finding.status == "fixed"):
                continue
            keys = {getattr(markers[finding.id], field), *map(_compute_record_key, finding.records)}
            if thread := next((item for item in remaining_threads if getattr(item.marker, field) in keys), None):
                matches[finding.id] = thread
                remaining_threads.remove(thread)
    return matches


def is_thread_of_record(thread: Thread, finding: Finding) -> bool:
    """Return whether `thread` has the text of `finding`. A match by code alone may be another defect of that code."""
    return thread.marker.record_key in map(_compute_record_key, finding.records)


def list_outdated_threads(
    threads: Iterable[Thread], diff: RequestDiff, unreviewed_paths: Iterable[str]
) -> list[Thread]:
    """Return the `threads` whose line is no longer in `diff`, except in `unreviewed_paths` and files with no patch."""
    unknown_paths = [*unreviewed_paths, *(file.path for file in diff.files.values() if not file.patch)]
    path_keys = set(map(_compute_key, unknown_paths))
    line_keys = {_compute_line_key(file, line) for path, file in diff.files.items() for line in diff.diffs[path].lines}
    return [item for item in threads if item.marker.line_key not in line_keys and item.marker.path_key not in path_keys]


def _get_first_line(comment: PostedComment) -> str:
    return comment.body.partition("\n")[0].rstrip()


def _compute_record_key(record: FindingRecord) -> str:
    return _compute_key(record.id, record.title, record.why)


def _compute_line_key(file: ChangedFile, line: DiffLine) -> str:
    return _compute_key(file.path, "old" if line.sign == "-" else "new", line.text)


def _compute_key(*parts: str) -> str:
    text = "\0".join(map(collapse_whitespace, parts))
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

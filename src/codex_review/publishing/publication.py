"""Plans what to post for a review, and posts it. The rules here apply to every forge."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.errors import InvalidInputError
from codex_review.git.forge_cli import ForgeError
from codex_review.git.object_store import ObjectStore
from codex_review.publishing import markers
from codex_review.publishing.forge import DiffLine, Forge, InlineComment, Request, RequestReference
from codex_review.publishing.request_diff import Anchor, RequestDiff
from codex_review.publishing.target import check_content, check_request_is_open, check_review, find_target
from codex_review.report.comments import render_inline_comment
from codex_review.report.escaping import format_code_span
from codex_review.report.suggestion import find_suggestion
from codex_review.report.summary_report import render_summary_report
from codex_review.storage.journal import read_journal
from codex_review.storage.review_store import JOURNAL_FILE_NAME
from codex_review.text import format_count, format_truncated_list, replace_control_characters
from codex_review.workspace.manifest import ReviewManifest, load_manifest

_COMMENTED_STATUSES = ("agreed", "unresolved")
_MAX_PATH_LENGTH = 100


@dataclass(frozen=True)
class Publication:
    """What the user confirms. Each body starts with its marker line."""

    forge: Forge
    request: Request
    summary: str
    previous_summary: str | None
    comments: tuple[InlineComment, ...]
    """Only the comments that the request does not have yet."""
    fixed_thread_ids: tuple[str, ...]

    @property
    def is_empty(self) -> bool:
        return not self._list_actions()

    def format_actions(self) -> str:
        """Return one sentence that names the request and counts the writes."""
        target = replace_control_characters(f"{self.request.label} ({self.request.url})")
        if self.is_empty:
            return f"Nothing to post: {target} is up to date."
        return f"Publish to {target}: {', '.join(self._list_actions())}."

    def format_preview(self) -> str:
        """Return the bodies to post, without their markers, followed by `format_actions`."""
        bodies = [] if self.summary == self.previous_summary else [("Summary", self.summary)]
        bodies += [(_format_location(comment), comment.body) for comment in self.comments]
        sections = (f"--- {title} ---\n{body.partition('\n')[2].strip()}" for title, body in bodies)
        return replace_control_characters("\n\n".join([*sections, self.format_actions()]))

    def _list_actions(self) -> list[str]:
        actions = [f"post {format_count(len(self.comments), 'inline comment')}"] if self.comments else []
        if self.summary != self.previous_summary:
            actions.append(f"{'post' if self.previous_summary is None else 'update'} the summary")
        if self.fixed_thread_ids:
            actions.append(f"resolve {format_count(len(self.fixed_thread_ids), 'thread')}")
        return actions


def prepare_publication(
    state: ReviewState, review_directory: Path, request: RequestReference | None = None
) -> Publication:
    """Only reads from the forge. Raises ReviewError if the review cannot be published."""
    check_review(state)
    manifest = load_manifest(review_directory)
    forge, target = find_target(state.start.scope, Path(manifest.root), request)
    check_request_is_open(target)
    check_content(state.start.scope, manifest, ObjectStore(review_directory), forge, target)
    diff = RequestDiff(forge.list_files(target))
    posted_comments = forge.list_own_comments(target)
    threads = markers.list_threads(posted_comments)

    commented_findings = state.get_findings_by_status(*_COMMENTED_STATUSES)
    other_findings = [finding for finding in state.findings_by_severity if finding.status not in _COMMENTED_STATUSES]
    matches = markers.match_threads([*commented_findings, *other_findings], threads, diff)
    comments = {
        finding.id: _create_comment(state, finding, anchor, diff, forge)
        for finding in commented_findings
        if finding.id not in matches and (anchor := diff.find_anchor(finding))
    }
    # The summary explains each open finding whose text is in no visible thread.
    inline_ids = comments.keys() | {
        finding_id
        for finding_id, thread in matches.items()
        if not thread.is_resolved and markers.is_thread_of_record(thread, state.findings[finding_id])
    }
    unreviewed_paths = _list_unreviewed_paths(state, manifest, diff)

    fixed_threads = [matches[finding.id] for finding in state.get_findings_by_status("fixed") if finding.id in matches]
    unmatched_threads = [thread for thread in threads if thread not in matches.values()]
    if not state.has_unread_pages:
        # An independent review has no "fixed" status. It implies a fix if it has no finding and the line is gone.
        unknown_paths = (*unreviewed_paths, *state.start.scope.excluded_files)
        fixed_threads += markers.list_outdated_threads(unmatched_threads, diff, unknown_paths)
    fixed_threads += _list_threads_fixed_earlier(state, review_directory, unmatched_threads)
    stale_threads = [thread for thread in unmatched_threads if not (thread.is_resolved or thread in fixed_threads)]
    closed_findings = [
        finding
        for finding in other_findings
        if finding.status != "fixed" and finding.id in matches and not matches[finding.id].is_resolved
    ]
    previous_summary = markers.find_summary(posted_comments)
    return Publication(
        forge,
        target,
        _create_summary(_restrict_scope(state, target, diff), inline_ids, unreviewed_paths)
        + _describe_open_threads(closed_findings, len(stale_threads)),
        previous_summary.body.strip() if previous_summary else None,
        tuple(comments.values()),
        tuple(dict.fromkeys(thread.id for thread in fixed_threads if not thread.is_resolved)),
    )


def post_publication(publication: Publication) -> str:
    """Post the parts of `publication` that the request lacks now, and return a sentence for the user.

    It can be called again after a failure, also if the server applied the failed request.
    """
    forge, request = publication.forge, publication.request
    current_request = forge.find_request(request.number) or request
    check_request_is_open(current_request)
    if current_request.head_commit != request.head_commit:
        raise InvalidInputError(f"The head of {request.label} has moved since the preview. Nothing was posted.")
    posted_comments = forge.list_own_comments(request)
    threads, summary = markers.list_threads(posted_comments), markers.find_summary(posted_comments)
    posted_markers = {thread.marker.format_line() for thread in threads}
    try:
        if comments := [item for item in publication.comments if item.body.partition("\n")[0] not in posted_markers]:
            forge.post_comments(request, comments)
        if not summary:
            forge.create_summary(request, publication.summary)
        elif summary.body.strip() != publication.summary:
            forge.update_summary(request, summary.id, publication.summary)
        for thread in threads:
            if thread.id in publication.fixed_thread_ids and not thread.is_resolved:
                forge.resolve_thread(request, thread.id)
    except ForgeError as error:
        message = f"{error} Publishing again posts only what is missing."
        raise ForgeError(message, error.cause, error.http_status) from error
    return replace_control_characters(f"Published to {request.label}: {request.url}")


def _list_threads_fixed_earlier(
    state: ReviewState, review_directory: Path, threads: Sequence[markers.Thread]
) -> list[markers.Thread]:
    """A fixed finding is not inherited, so only the review that closed it has it. That one may be unpublished."""
    open_threads = [thread for thread in threads if not thread.is_resolved]
    fixed_findings: list[Finding] = []
    with suppress(InvalidInputError):  # an earlier review may be deleted
        while open_threads and (review_id := state.start.previous_review_id):
            state = read_journal(review_directory.with_name(review_id) / JOURNAL_FILE_NAME)[-1]
            fixed_findings += state.get_findings_by_status("fixed")
    return [item for item in open_threads if any(markers.is_thread_of_record(item, other) for other in fixed_findings)]


def _describe_open_threads(closed_findings: Sequence[Finding], stale_count: int) -> str:
    """Return a paragraph about the open threads that have no open finding, with its separator, or ""."""
    items = [f"{finding.id} ({finding.status})" for finding in closed_findings]
    parts = [format_truncated_list(items, 5)] if items else []
    if stale_count:
        parts.append(f"{stale_count} that this review does not report")
    return f"\n\n**Open threads that do not count for this verdict:** {'; '.join(parts)}." if parts else ""


def _create_comment(
    state: ReviewState, finding: Finding, anchor: Anchor, diff: RequestDiff, forge: Forge
) -> InlineComment:
    lines, suggestion = [anchor.line], None
    candidate = find_suggestion(state, finding) if anchor.line.new_number == finding.citation.line else None
    if candidate and (replaced_lines := diff.find_new_lines(candidate.path, candidate.start_line, candidate.end_line)):
        # GitLab's offsets are relative to the line of the comment, which is the last one.
        lines, suggestion = replaced_lines, replace(candidate, line=candidate.end_line)
    marker = markers.create_marker(finding, anchor).format_line()
    body = render_inline_comment(state, finding, forge.name, suggestion)
    first_line, last_line = (DiffLine(line.old_number, line.new_number) for line in (lines[0], lines[-1]))
    return InlineComment(anchor.file, first_line, last_line, f"{marker}\n\n{body}".strip())


def _create_summary(state: ReviewState, inline_ids: Collection[str], unreviewed_paths: Sequence[str]) -> str:
    parts = [markers.SUMMARY_MARKER, render_summary_report(state, inline_ids).strip()]
    if unreviewed_paths:
        paths = [format_code_span(path[:_MAX_PATH_LENGTH].replace("`", "'")) for path in unreviewed_paths]
        parts.append(f"**Changed by this request, but outside the review's scope:** {format_truncated_list(paths, 5)}.")
    return "\n\n".join(parts)


def _restrict_scope(state: ReviewState, request: Request, diff: RequestDiff) -> ReviewState:
    """Return `state` with a scope that names only the request's commit and files, and so no local file."""
    scope = state.start.scope
    fields = {
        "head": request.head_commit,
        "hidden_files": tuple(path for path in scope.hidden_files if path in diff.files),
        "excluded_files": {path: reason for path, reason in scope.excluded_files.items() if path in diff.files},
    }
    return replace(state, start=state.start.model_copy(update={"scope": scope.model_copy(update=fields)}))


def _list_unreviewed_paths(state: ReviewState, manifest: ReviewManifest, diff: RequestDiff) -> list[str]:
    """A review of some paths or of the last commit has the head's content, but covers only part of the request."""
    scope = state.start.scope
    known_paths = {*scope.files, *scope.excluded_files, *scope.hidden_files}
    known_paths.update(map(replace_control_characters, manifest.old_paths))
    return [path for path in diff.files if path not in known_paths]


def _format_location(comment: InlineComment) -> str:
    first_number, last_number = comment.first_line.new_number, comment.last_line.new_number
    if last_number is None:
        return f"{comment.file.path}, removed line {comment.last_line.old_number}"
    return f"{comment.file.path}:{first_number}" + (f"-{last_number}" if last_number != first_number else "")

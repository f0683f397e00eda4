"""Determines the reviewable files of a selection, and writes the review's input files and manifest."""

import codecs
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from codex_review.debate.reading_plan import ReadingPlan
from codex_review.debate.scope import Scope
from codex_review.errors import EmptyScopeError
from codex_review.filesystem import MAX_FILE_BYTES, decode_text, get_stat_signature, is_binary, is_oversized
from codex_review.git.object_store import (
    ABSENT_ENTRY,
    ABSENT_MODE,
    FILE_MODE,
    GITLINK_MODE,
    SYMLINK_MODE,
    BlobContent,
    FileChange,
    TreeEntry,
)
from codex_review.git.status import SUBMODULE_REASON
from codex_review.redaction import redact_file_content
from codex_review.report_signatures import is_report
from codex_review.text import collapse_whitespace, format_count, format_truncated_list, replace_control_characters
from codex_review.workspace.exclude_patterns import EXCLUDED_REASON
from codex_review.workspace.input_files import FileDiff, InputFiles
from codex_review.workspace.manifest import ReviewManifest, save_manifest
from codex_review.workspace.pages.listing import FileListing, format_diff_listing, format_file_listing
from codex_review.workspace.pages.optional_files import find_optional_files
from codex_review.workspace.pages.page_content import PageContent
from codex_review.workspace.pages.page_set import PageSet
from codex_review.workspace.scan import WorktreeScan
from codex_review.workspace.selection import Selection
from codex_review.workspace.snapshot import list_snapshot_entries
from codex_review.workspace.worktree_commit import check_scope_size

REPORT_REASON = "written by codex-review"
_SECRET_REASON = "hidden, since it is secret-like, encrypted or ignored"
_CHANGED_SECRET_REASON = "part of the change, but hidden since it is secret-like, encrypted or ignored"
_BINARY_REASON = f"binary, or larger than {MAX_FILE_BYTES // 1_000_000} MB"
_UNREAD_REASON = f"binary, unreadable, not a regular file, or larger than {MAX_FILE_BYTES // 1_000_000} MB"


@dataclass(frozen=True)
class PreparedContent:
    scope: Scope
    manifest: ReviewManifest
    entries: dict[str, TreeEntry]
    """The result of `list_snapshot_entries` for the reviewed commit."""
    notices: tuple[str, ...] = ()
    reading_plan: ReadingPlan | None = None
    page_content: PageContent = field(default_factory=PageContent)


def prepare_content(
    selections: Iterable[Selection],
    scan: WorktreeScan,
    review_directory: Path,
    working_directory: str,
    *,
    allow_empty: bool = False,
) -> PreparedContent:
    """Prepare the first of `selections` that has a reviewable file. Raises EmptyScopeError if none does.

    With `allow_empty`, the first selection is always prepared.
    """
    skipped_files: dict[str, str] = {}
    try:
        for selection in selections:
            builder = _ContentBuilder(selection, scan)
            if allow_empty or builder.is_reviewable():
                return builder.write_content(review_directory, working_directory)
            skipped_files |= builder.list_skipped_files()
        subject = "changes" if selection.previous_commit else "files"
        label = collapse_whitespace(replace_control_characters(selection.label))
        raise EmptyScopeError(f"Nothing to review: no {subject} in the scope ({label}).")
    except EmptyScopeError as error:
        skipped_files |= {path: _SECRET_REASON for path in scan.status.dirty_files if path in scan.hidden_files}
        cause = "Nothing to review: no file in the scope can be reviewed." if skipped_files else error
        raise EmptyScopeError(f"{cause}{_describe_skipped_files(skipped_files)}") from None


class _ContentBuilder:
    def __init__(self, selection: Selection, scan: WorktreeScan) -> None:
        self._selection, self._scan = selection, scan
        self._entries = list_snapshot_entries(scan, selection.reviewed_commit)
        # A file that is reviewed whole is treated as an addition, for which no diff is written.
        additions = [
            FileChange(path, path, ABSENT_ENTRY, self._entries.get(path, ABSENT_ENTRY))
            for path in selection.whole_files
        ]
        self._changes = {change.path: change for change in sorted(selection.changes + additions, key=lambda c: c.path)}
        self._hide_private_files()
        # A rename into or out of an excluded directory also changes a path that is in scope.
        self._user_excluded_files = {
            path
            for path, change in self._changes.items()
            if path in scan.exclude_patterns and change.old_path in scan.exclude_patterns
        }
        omitted_files = scan.hidden_files.paths | self._user_excluded_files
        visible_changes = [change for path, change in self._changes.items() if path not in omitted_files]
        check_scope_size(len(visible_changes))
        worktree_differences = scan.store.list_changes(selection.reviewed_commit, selection.worktree.id)
        self._differs_from_worktree = any(change.path not in scan.hidden_files for change in worktree_differences)
        self._unread_files = set() if self._differs_from_worktree else selection.worktree.unread_files
        blobs = (entry for change in visible_changes for entry in (change.old, change.new))
        blob_ids = {entry.id for entry in blobs if entry.mode not in (ABSENT_MODE, GITLINK_MODE)}
        self._contents = scan.store.read_blobs(blob_ids, MAX_FILE_BYTES) if blob_ids else {}
        self._excluded_files = selection.excluded_files | {
            path: reason for path, change in self._changes.items() if (reason := self._get_exclusion_reason(change))
        }
        self._files = [change.path for change in visible_changes if change.path not in self._excluded_files]

    def is_reviewable(self) -> bool:
        if self._selection.requires_tracked_change:
            return not self._scan.status.untracked_files.issuperset(self._files)
        return bool(self._files) or self._selection.kind == "plan"

    def list_skipped_files(self) -> dict[str, str]:
        return self._excluded_files | dict.fromkeys(
            self._scan.hidden_files.paths & self._changes.keys(), _SECRET_REASON
        )

    def write_content(self, review_directory: Path, working_directory: str) -> PreparedContent:
        selection, scan = self._selection, self._scan
        diff_texts = self._write_input_files(InputFiles(review_directory))
        page_content = self._create_page_content(diff_texts) if selection.has_pages else PageContent()
        InputFiles(review_directory).write_optional_list(page_content.optional_files)
        reading_plan = page_content.save_pages(PageSet(review_directory)) if selection.has_pages else None
        manifest = self._create_manifest(working_directory)
        save_manifest(manifest, scan.store)
        if selection.previous_commit and selection.kind != "uncommitted":
            self._pack_new_objects(selection.previous_commit, {*manifest.hidden_paths, *manifest.oversized_files})
        branch = None if selection.kind == "pr" else scan.status.branch
        scope = Scope(
            kind=selection.kind,
            label=collapse_whitespace(replace_control_characters(selection.label)),
            root=replace_control_characters(manifest.root),
            working_directory=replace_control_characters(working_directory),
            base=selection.base,
            head=selection.head,
            files=tuple(map(replace_control_characters, self._files)),
            hidden_files=tuple(map(replace_control_characters, manifest.hidden_paths)),
            excluded_files={
                replace_control_characters(path): reason for path, reason in sorted(self._excluded_files.items())
            },
            exposed_paths=tuple(
                replace_control_characters(path.removeprefix(f"{scan.root}/")) for path in scan.exposed_paths
            ),
            unreviewed_commits=selection.unreviewed_commits,
            branch=replace_control_characters(branch) if branch else None,
            pull_request_number=selection.pull_request_number,
            forge=selection.forge,
        )
        notices = tuple(map(replace_control_characters, self._list_notices(reading_plan)))
        return PreparedContent(scope, manifest, self._entries, notices, reading_plan, page_content)

    def _hide_private_files(self) -> None:
        scan, hidden_files = self._scan, self._scan.hidden_files
        changed_paths = {*self._changes, *(change.old_path for change in self._changes.values())}
        hidden_files.add_tree_secrets(scan.store, self._entries)
        hidden_files.add_encrypted_files(scan.git, changed_paths, self._entries)
        is_worktree = self._selection.reviewed_commit == self._selection.worktree.id
        candidates = changed_paths.union(() if is_worktree else self._entries)
        hidden_files.add_ignored_files(scan.status, candidates.difference(self._selection.named_files))
        hidden_files.add_renamed_files(self._changes.values())

    def _get_exclusion_reason(self, change: FileChange) -> str | None:
        if change.path in self._scan.hidden_files.paths:
            return _CHANGED_SECRET_REASON if self._selection.previous_commit else None
        if change.path in self._user_excluded_files:
            return EXCLUDED_REASON
        if GITLINK_MODE in (change.old.mode, change.new.mode):
            return SUBMODULE_REASON
        if change.path in self._unread_files:
            return _UNREAD_REASON
        contents = [self._contents.get(entry.id) for entry in (change.old, change.new) if entry.mode != ABSENT_MODE]
        if any(content is None or is_binary(content) for content in contents):
            return _BINARY_REASON
        # `codex-review > review.md` creates an empty file, and leaves a report for the next run to find.
        if change.path in self._scan.status.untracked_files and self._selection.previous_commit:
            content = self._contents.get(change.new.id)
            if content is not None and not self._differs_from_worktree:
                return REPORT_REASON if is_report(content) else None if content else "new and empty"
        return None

    def _write_input_files(self, input_files: InputFiles) -> dict[str, str]:
        """Return the diff text of each file, or an empty dict if files are reviewed whole."""
        selection, store = self._selection, self._scan.store
        input_files.write_file_lists(self._files, self.list_skipped_files())
        changes = [self._changes[path] for path in self._files]
        diff_texts = {}
        if selection.previous_commit:
            whole_files = set(selection.whole_files)
            diffed = [change for change in changes if change.path not in whole_files]
            pairs = [(self._redact_blob(change.old), self._redact_blob(change.new)) for change in diffed]
            diff_texts = input_files.write_diffs(
                self._files,
                [
                    FileDiff(change, hunks, old.content if isinstance(old, BlobContent) else self._contents.get(old.id))
                    for change, (old, _), hunks in zip(diffed, pairs, store.diff_blobs(pairs), strict=True)
                ],
            )
        input_files.write_description(selection.description)
        if selection.head and (selection.base or selection.kind == "commit"):
            input_files.write_commit_log(store, selection.base, selection.head)
        history_commit = selection.base if selection.kind in ("commit", "pr") else selection.base or selection.head
        if history_commit and changes:
            input_files.write_history(store, history_commit, {change.old_path for change in changes})
        return diff_texts

    def _create_page_content(self, diff_texts: dict[str, str]) -> PageContent:
        selection, changes = self._selection, [self._changes[path] for path in self._files]
        base_commit = selection.original_base or (selection.base if selection.previous_commit else selection.head)
        optional_files = find_optional_files(changes, self._contents, self._scan.store, base_commit)
        listings = (self._format_listing(change, diff_texts) for change in changes if change.path not in optional_files)
        return PageContent(list(listings), optional_files)

    def _format_listing(self, change: FileChange, diff_texts: dict[str, str]) -> FileListing:
        if change.path in diff_texts:
            return format_diff_listing(change.path, diff_texts[change.path])
        text = decode_text(redact_file_content(self._contents.get(change.new.id, b"")))
        return format_file_listing(change.path, text, is_symlink=change.new.mode == SYMLINK_MODE)

    def _redact_blob(self, entry: TreeEntry) -> TreeEntry | BlobContent:
        """Redact before the diff, because a hunk can lie inside a private key."""
        content = self._contents.get(entry.id, b"")
        redacted = redact_file_content(content)
        return entry if redacted == content else BlobContent(FILE_MODE, redacted)

    def _create_manifest(self, working_directory: str) -> ReviewManifest:
        selection, scan = self._selection, self._scan
        signatures = {path: get_stat_signature(scan.root, path) for path in self._files}
        binary_files = [path for path, reason in self._excluded_files.items() if reason == _BINARY_REASON]
        return ReviewManifest(
            root=str(scan.root),
            working_directory=working_directory,
            reviewed_commit=selection.reviewed_commit,
            worktree_commit=selection.worktree.id,
            original_base=selection.original_base
            or selection.base
            or (None if selection.previous_commit else selection.head),
            differs_from_worktree=self._differs_from_worktree,
            files=self._files,
            whole_files=sorted(set(selection.whole_files).intersection(self._files)) if selection.has_pages else [],
            is_required_reading=selection.has_pages,
            branch=scan.status.branch,
            target=selection.target,
            old_paths=[old_path for path in self._files if (old_path := self._changes[path].old_path) != path],
            named_files=selection.named_files,
            hidden_paths=sorted(scan.hidden_files.paths),
            oversized_files=sorted(self._unread_files.union(filter(self._is_oversized, binary_files))),
            exposed_paths=list(scan.exposed_paths),
            stat_signatures=signatures | selection.worktree.stat_signatures,
            exclude_patterns=scan.exclude_patterns.patterns,
        )

    def _is_oversized(self, path: str) -> bool:
        content = self._contents.get(self._changes[path].new.id)
        return content is None or is_oversized(content, len(content))

    def _pack_new_objects(self, previous_commit: str, skipped_paths: set[str]) -> None:
        """The user's repository can drop the reviewed objects after an amend or another `git add`."""
        store, commit = self._scan.store, self._selection.reviewed_commit
        changes = [
            change for change in store.list_changes(previous_commit, commit, "-t") if change.path not in skipped_paths
        ]
        object_ids = {change.new.id for change in changes if change.new.mode not in (ABSENT_MODE, GITLINK_MODE)}
        store.pack_objects({*object_ids, commit, store.git.get_output("rev-parse", f"{commit}^{{tree}}")})

    def _list_notices(self, reading_plan: ReadingPlan | None) -> list[str]:
        notices = []
        if reading_plan and reading_plan.optional_files and not reading_plan.pages:
            descriptions = [f"{path} ({reason})" for path, reason in reading_plan.optional_files.items()]
            notices.append(
                "No file in scope is required reading, so nothing verifies what the agents read: "
                f"{format_truncated_list(descriptions, 5)}."
            )
        contents = {path: self._contents.get(change.new.id, b"") for path, change in self._changes.items()}
        if paths := [path for path, content in contents.items() if _is_other_encoding(content)]:
            notices.append(
                f"Not UTF-8, so the agents get garbled text or none: {format_truncated_list(paths)}. "
                "Declare the encoding with `working-tree-encoding` in .gitattributes."
            )
        if (skipped_count := self._selection.worktree.skipped_file_count) and not self._differs_from_worktree:
            notices.append(
                f"The snapshot omits the uncommitted content of {format_count(skipped_count, 'file')} "
                "outside the scope, which exceeded the size limit."
            )
        return notices


def _is_other_encoding(content: bytes) -> bool:
    """Return whether `content` is text, but not UTF-8."""
    if is_binary(content):
        return content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode(errors="replace").encode() != content


def _describe_skipped_files(skipped_files: dict[str, str]) -> str:
    if not skipped_files:
        return ""
    descriptions = [
        f"{collapse_whitespace(replace_control_characters(path))} ({reason})"
        for path, reason in sorted(skipped_files.items())
    ]
    remedy = " Use --expose PATH to have a hidden file reviewed." if _SECRET_REASON in skipped_files.values() else ""
    return f" Left out: {format_truncated_list(descriptions, 5)}.{remedy}"

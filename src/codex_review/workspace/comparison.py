"""Compares the content of a review with that of the previous review."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass

from codex_review.filesystem import MAX_FILE_BYTES, decode_text, is_binary
from codex_review.git.command import GitError
from codex_review.git.object_store import (
    ABSENT_ENTRY,
    ABSENT_MODE,
    FILE_MODE,
    GITLINK_MODE,
    BlobContent,
    FileChange,
    ObjectStore,
)
from codex_review.redaction import redact_file_content
from codex_review.workspace.hidden_files import HiddenFiles
from codex_review.workspace.manifest import ReviewManifest


@dataclass(frozen=True)
class Comparison:
    unchanged_files: set[str]
    """The files in both scopes whose own diff is the same."""
    removed_files: list[str]
    """The files that left the scope."""
    differences: dict[str, FileChange] | None
    """From the previous snapshot to this one, by previous path. None if the previous snapshot is incomplete."""
    hunks: dict[str, str]
    """The redacted diffs of the differences in the previous scope and in cited files, by previous path."""
    has_changes: bool
    """False if the files of both scopes are as they were, and no upstream commit changed another file."""

    def get_current_path(self, previous_path: str) -> str:
        change = (self.differences or {}).get(previous_path)
        return change.path if change else previous_path


def compare_reviews(
    store: ObjectStore,
    previous: ReviewManifest,
    current: ReviewManifest,
    cited_paths: Collection[str],
    hidden_files: HiddenFiles,
) -> Comparison:
    """`store` must be able to read the objects of both reviews."""
    previous_changes, changes = list_reviewed_changes(store, previous), list_reviewed_changes(store, current)
    unchanged_files = {
        path
        for path, change in changes.items()
        if path in previous_changes and _is_same_change(store, previous_changes[path], change)
    }
    differences, hunks = None, {}
    with suppress(GitError):
        all_changes = store.list_changes(previous.reviewed_commit, current.reviewed_commit, "-M")
        paths = {*previous.files, *cited_paths}
        visible_changes = [
            change
            for change in all_changes
            if change.old_path in paths and change.old_path not in hidden_files and change.path not in hidden_files
        ]
        hunks = _diff_changes(store, visible_changes)
        differences = {change.old_path: change for change in all_changes}
    renamed_files = {path for path, change in (differences or {}).items() if change.path in current.files}
    removed_files = sorted(set(previous.files).difference(current.files, renamed_files))
    scope_files = {*previous.files, *previous.old_paths, *current.files}
    has_new_base = previous.original_base not in (None, current.original_base)
    has_changes = differences is None or any(
        has_new_base or not scope_files.isdisjoint((path, change.path)) for path, change in differences.items()
    )
    return Comparison(unchanged_files, removed_files, differences, hunks, has_changes)


def list_reviewed_changes(store: ObjectStore, manifest: ReviewManifest) -> dict[str, FileChange]:
    """Return the change of each file in scope, or none if an object is missing. A whole file is an addition."""
    try:
        base = manifest.original_base or store.create_commit(None)
        changes = {change.path: change for change in store.list_changes(base, manifest.reviewed_commit, "-M")}
        entries = store.list_entries(manifest.reviewed_commit) if manifest.whole_files else {}
    except GitError:
        return {}
    changes |= {
        path: FileChange(path, path, ABSENT_ENTRY, entries[path]) for path in entries.keys() & manifest.whole_files
    }
    return {path: changes[path] for path in manifest.files if path in changes}


def _is_same_change(store: ObjectStore, previous: FileChange, current: FileChange) -> bool:
    """Equal added and removed lines would not suffice: the same lines at another location are another change."""
    if (previous.old_path, previous.old.mode, previous.new.mode) != (
        current.old_path,
        current.old.mode,
        current.new.mode,
    ):
        return False
    if previous.old == current.old:
        return previous.new == current.new
    return store.is_merge_result(previous, current.old, current.new)


def _diff_changes(store: ObjectStore, changes: list[FileChange]) -> dict[str, str]:
    entries = [entry for change in changes for entry in (change.old, change.new)]
    blob_ids = {entry.id for entry in entries if entry.mode not in (ABSENT_MODE, GITLINK_MODE)}
    if not blob_ids:
        return {}
    contents = store.read_blobs(blob_ids, MAX_FILE_BYTES)
    pairs = [(_redact_blob(contents, change.old.id), _redact_blob(contents, change.new.id)) for change in changes]
    return {change.old_path: decode_text(hunks) for change, hunks in zip(changes, store.diff_blobs(pairs), strict=True)}


def _redact_blob(contents: Mapping[str, bytes], blob_id: str) -> BlobContent:
    """An absent, oversized or binary file is compared as an empty file."""
    content = contents.get(blob_id, b"")
    return BlobContent(FILE_MODE, b"" if is_binary(content) else redact_file_content(content))

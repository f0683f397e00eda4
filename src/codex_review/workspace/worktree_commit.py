"""Records the working tree as a commit in the review's object store."""

import stat
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from codex_review.errors import InvalidInputError
from codex_review.filesystem import BINARY_SAMPLE_BYTES, get_stat_signature, is_oversized, read_file, stat_path
from codex_review.git.object_store import ABSENT_MODE, FILE_MODE, GITLINK_MODE, BlobContent, TreeEntry
from codex_review.git.status import SUBMODULE_REASON
from codex_review.workspace.scan import WorktreeScan, scan_worktree

MAX_SCOPE_FILE_COUNT = 20_000
_MAX_CONTEXT_BYTES = 64_000_000


@dataclass(frozen=True)
class WorktreeCommit:
    id: str
    stat_signatures: dict[str, str]
    unread_files: set[str]
    """Oversized, unreadable and special files. The commit has a stub for each, which changes when the file does."""
    skipped_file_count: int
    """The dirty files outside the scope that were over the limit, and so have their committed content."""


def check_scope_size(file_count: int) -> None:
    if file_count > MAX_SCOPE_FILE_COUNT:
        raise InvalidInputError(
            f"The scope has {file_count:,} files, and the limit is {MAX_SCOPE_FILE_COUNT:,}. "
            "Narrow it with PATHs or --exclude."
        )


def commit_worktree(
    scan: WorktreeScan, is_in_scope: Callable[[str], bool], named_files: Collection[str] = ()
) -> WorktreeCommit:
    """Commit the dirty files in scope, the other dirty files up to a limit, and `named_files` even if ignored."""
    status, hidden_files = scan.status, scan.hidden_files
    candidates = dict.fromkeys(named_files) | status.dirty_files
    deleted_files = status.deleted_files.difference(named_files)
    scope_files = {path for path in candidates if is_in_scope(path) and path not in scan.exclude_patterns}
    check_scope_size(sum(path not in hidden_files for path in scope_files))
    signatures = {path: get_stat_signature(scan.root, path) for path in candidates}
    edits: dict[str, TreeEntry | BlobContent] = {}
    files_to_hash: dict[str, TreeEntry | None] = {}
    context_count = context_bytes = skipped_count = 0
    for path, index_entry in sorted(candidates.items()):
        file_status = stat_path(scan.root, path)
        if not file_status or stat.S_ISDIR(file_status.st_mode) or path in deleted_files:
            edits[path] = TreeEntry(ABSENT_MODE)
        elif path in hidden_files:
            if path in status.staged_entries:  # enough to detect a rename to this path without reading the file
                edits[path] = status.staged_entries[path]
        elif path not in scope_files and (context_count >= MAX_SCOPE_FILE_COUNT or context_bytes >= _MAX_CONTEXT_BYTES):
            skipped_count += 1
        elif (sample := read_file(scan.root, path, BINARY_SAMPLE_BYTES)) is None or is_oversized(
            sample, file_status.st_size
        ):
            edits[path] = BlobContent(FILE_MODE, f"\0{signatures[path]}".encode())
        else:
            files_to_hash[path] = index_entry
            if path not in scope_files:
                context_count, context_bytes = context_count + 1, context_bytes + file_status.st_size
    entries = scan.store.hash_worktree_files(scan.git, files_to_hash) if files_to_hash else {}
    edits |= {path: entries.get(path, TreeEntry(ABSENT_MODE)) for path in files_to_hash}
    edits |= dict(_commit_submodules(scan))
    commit = scan.store.create_commit(status.head, sorted(edits.items()))
    # A moved secret stays hidden, also when the move is outside the scope.
    if status.head and any(path in hidden_files for path in status.deleted_files):
        hidden_files.add_renamed_files(scan.store.list_changes(status.head, commit, "-M"))
    unread_files = {path for path, edit in edits.items() if isinstance(edit, BlobContent)}
    return WorktreeCommit(commit, signatures, unread_files, skipped_count)


def _commit_submodules(scan: WorktreeScan) -> Iterator[tuple[str, TreeEntry]]:
    """Commit the working tree of each changed submodule, so that the agents see the version that the code runs on."""
    for path, reason in scan.status.repositories.items():
        if reason == SUBMODULE_REASON and stat_path(scan.root, f"{path}/.git"):
            submodule = scan_worktree(scan.root / path, scan.store.path.parent, scan.exposed_paths)
            if submodule.git_directory:
                scan.store.add_alternate(submodule.git_directory / "objects")
                yield path, TreeEntry(GITLINK_MODE, commit_worktree(submodule, lambda _: False).id)

"""Selects the scope of a recheck, and checks that the checkout still contains the reviewed work."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from codex_review.debate.scope import Scope
from codex_review.errors import EmptyScopeError, InvalidInputError
from codex_review.filesystem import get_stat_signature, is_directory
from codex_review.git.command import Git, GitError, find_project_root
from codex_review.git.object_store import ABSENT_ENTRY, ABSENT_MODE, ObjectStore
from codex_review.git.revisions import resolve_branch_range
from codex_review.text import replace_control_characters
from codex_review.workspace.comparison import list_reviewed_changes
from codex_review.workspace.manifest import ReviewManifest, load_manifest
from codex_review.workspace.scan import WorktreeScan, exclude_unreadable_directories
from codex_review.workspace.selection import Selection
from codex_review.workspace.worktree_commit import commit_worktree


def load_previous_manifest(scope: Scope, review_directory: Path) -> ReviewManifest:
    """Load the manifest, and derive from `scope` the fields that format 1 did not store."""
    manifest = load_manifest(review_directory)
    base = manifest.original_base
    if base is None and (scope.base or scope.kind in ("paths", "recheck")):
        base = scope.base or scope.head
    whole_files = manifest.files if scope.kind == "paths" and manifest.is_required_reading else manifest.whole_files
    if scope.kind == "branch" and not manifest.branch and not scope.branch:  # the label is "BRANCH vs TARGET"
        branch, _, target = scope.label.partition(", in ")[0].partition(" vs ")
        manifest = replace(manifest, branch=None if branch == (scope.head or "")[:8] else branch, target=target)
    return replace(manifest, original_base=base, whole_files=whole_files)


def select_recheck_scope(
    scope: Scope, previous: ReviewManifest, cited_paths: Collection[str], scan: WorktreeScan
) -> Selection:
    """Select the files of the previous review and those edited since, from the base to the working tree."""
    store, previous_files = scan.store, {*previous.files, *previous.old_paths}
    excluded_files = exclude_unreadable_directories(scan, (".",), previous.files)
    unmodified_files = {
        path for path, signature in previous.stat_signatures.items() if get_stat_signature(scan.root, path) == signature
    } - previous_files
    worktree = commit_worktree(scan, lambda path: path not in unmodified_files, previous.named_files)
    try:
        base = _advance_base(previous, cited_paths, worktree.id, scan) or previous.original_base
        if base is None and scope.kind == "paths":  # there was no commit, so only the snapshot has the other files
            base = previous.worktree_commit
        previous_commit = base or store.create_commit(None)
        edited_files = {change.path for change in store.list_changes(previous.worktree_commit, worktree.id)}
        changes = store.list_changes(previous_commit, worktree.id, "-M")
    except GitError as error:
        raise InvalidInputError(
            f"The repository no longer has the content that the earlier review saw. {error}"
        ) from error
    scan.hidden_files.add_renamed_files(changes)
    paths = previous_files | (edited_files - unmodified_files)
    entries = store.list_entries(worktree.id) if previous.whole_files else {}
    return Selection(
        "recheck",
        scope.label if scope.kind == "recheck" else f"recheck of {scope.label}",
        worktree,
        worktree.id,
        previous_commit,
        base=base if base and scan.git_directory and scan.git.resolve_commit(base) else None,
        head=scan.status.head,
        changes=[change for change in changes if not paths.isdisjoint((change.old_path, change.path))],
        whole_files=[path for path in previous.whole_files if path in entries],
        named_files=previous.named_files,
        excluded_files=scan.status.repositories | excluded_files,
        original_base=base,
        target=previous.target,
    )


def _advance_base(
    previous: ReviewManifest, cited_paths: Collection[str], worktree_commit: str, scan: WorktreeScan
) -> str | None:
    """Return the merge base with the target branch, if it has upstream commits but not the reviewed work."""
    if not (scan.git_directory and previous.original_base):
        return None
    try:
        base = resolve_branch_range(scan.git, scan.status, previous.target).base
    except InvalidInputError, EmptyScopeError:
        return None
    if not base or scan.store.is_ancestor(base, previous.original_base):
        return None
    changes = list_reviewed_changes(scan.store, previous)
    base_entries, entries = scan.store.list_entries(base), scan.store.list_entries(worktree_commit)
    for path in (changes.keys() & cited_paths or changes.keys()) - set(previous.whole_files):
        change, base_entry = changes[path], base_entries.get(path, ABSENT_ENTRY)
        if change.new.mode == ABSENT_MODE and base_entry == ABSENT_ENTRY:
            return None
        if base_entry in (ABSENT_ENTRY, change.old):
            continue
        # The target has the work if applying it changes nothing, or if the target has the fixed version too.
        if base_entry == entries.get(path) or scan.store.is_merge_result(change, base_entry, base_entry):
            return None
    return base


def choose_recheck_root(earlier_directory: Path, cwd: Path, force_current_checkout: bool) -> Path:
    """Return the reviewed directory, unless `cwd` is in another worktree of it or `force_current_checkout` is set."""
    reviewed_root, current_root = Path(load_manifest(earlier_directory).root), find_project_root(cwd)
    if force_current_checkout and not current_root.is_relative_to(reviewed_root):
        return current_root
    if not is_directory(reviewed_root):
        raise InvalidInputError(
            replace_control_characters(
                f"The reviewed directory {reviewed_root} no longer exists. Go to the work, and add --here."
            )
        )
    git_directory = Git(reviewed_root).find_common_directory()
    return (
        current_root if git_directory and git_directory == Git(current_root).find_common_directory() else reviewed_root
    )


def describe_missing_work(
    scope: Scope, cited_paths: Collection[str], previous_directory: Path, review_directory: Path
) -> str:
    """Return why the recheck in `review_directory` seems to lack the work that `scope` covered, or "".

    In such a checkout every finding would appear fixed.
    """
    previous, current = load_previous_manifest(scope, previous_directory), load_manifest(review_directory)
    store = ObjectStore(review_directory)
    differences = store.list_changes(previous.reviewed_commit, current.reviewed_commit, "-M", "--diff-filter=R")
    new_paths = {rename.old_path: rename.path for rename in differences}
    if not (previous.original_base and current.original_base):
        return ""
    changed_files = {change.path for change in store.list_changes(current.original_base, current.reviewed_commit)}
    if reviewed_head := scope.head or scope.base:
        is_same_branch = previous.branch == current.branch and store.is_ancestor(
            reviewed_head, previous.worktree_commit
        )
        commits = f"{current.worktree_commit}...{reviewed_head}"
        if not is_same_branch and store.git.try_get_output("rev-list", "--cherry-pick", "--right-only", "-1", commits):
            arguments = ("for-each-ref", "--count=1", "--format=%(refname:short)", "--contains", reviewed_head)
            branch = Git(Path(current.root)).try_get_output(*arguments, "refs/heads")
            location = f"on the branch {branch}" if branch else "in commits that this checkout does not have"
            return replace_control_characters(location)
    for change in store.list_changes(previous.original_base, previous.reviewed_commit):
        if change.path in cited_paths and new_paths.get(change.path, change.path) not in changed_files:
            return replace_control_characters(f"missing from {change.path}, which equals its base version")
    return ""

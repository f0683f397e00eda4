"""Resolves a scope request to commits in the object store."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace

from codex_review.debate.scope import ScopeKind
from codex_review.errors import EmptyScopeError, InvalidInputError
from codex_review.filesystem import is_under, stat_path
from codex_review.forges import ForgeName
from codex_review.git.object_store import FileChange, TreeEntry
from codex_review.git.pull_requests import resolve_pull_request
from codex_review.git.revisions import list_merge_heads, resolve_branch_range, resolve_commit_range
from codex_review.git.status import NESTED_REPOSITORY_REASON
from codex_review.text import format_truncated_list, replace_control_characters
from codex_review.workspace.scan import (
    UNREADABLE_DIRECTORY_REASON,
    WorktreeScan,
    exclude_unreadable_directories,
    list_directory_files,
)
from codex_review.workspace.scope_request import ScopeRequest, create_missing_path_error
from codex_review.workspace.worktree_commit import WorktreeCommit, commit_worktree

_UNTRACKED_EDIT_REASON = "edited, but marked assume-unchanged or skip-worktree; name the file to review it"


@dataclass(frozen=True)
class Selection:
    """One interpretation of a request. It still contains hidden and binary files."""

    kind: ScopeKind
    label: str
    worktree: WorktreeCommit
    reviewed_commit: str
    previous_commit: str | None = None
    """The old side of the diff. None if `whole_files` are reviewed instead of `changes`."""
    base: str | None = None
    """`base` and `head` are commits in the user's repository. The other commits may exist only in the store."""
    head: str | None = None
    changes: list[FileChange] = field(default_factory=list)
    whole_files: list[str] = field(default_factory=list)
    named_files: list[str] = field(default_factory=list)
    """The files that are read from disk regardless of their git status."""
    excluded_files: dict[str, str] = field(default_factory=dict)
    original_base: str | None = None
    """In a recheck, the commit without the work that is rechecked."""
    target: str | None = None
    """The value of `--base`."""
    requires_tracked_change: bool = False
    has_pages: bool = True
    description: str = ""
    """A pull request's title and description."""
    unreviewed_commits: tuple[str, ...] = ()
    pull_request_number: int | None = None
    forge: ForgeName | None = None


def list_selections(request: ScopeRequest, paths: set[str], scan: WorktreeScan) -> Iterator[Selection]:
    """Yield the interpretations of `request` in order of preference. The first with a reviewable file is used."""
    options = {"--staged": request.staged or None, "--base": request.base, "--commit": request.commit}
    flags = [flag for flag, value in (options | {"--pr": request.pr, "--mr": request.mr}).items() if value is not None]
    if len(flags) + request.plan > 1:
        raise InvalidInputError(f"{' and '.join(['a plan'] * request.plan + flags)} cannot be combined.")
    if request.plan or (paths and not flags):
        selection = _select_whole_files("plan" if request.plan else "paths", paths, scan)
        yield replace(selection, has_pages=not (request.plan or request.is_question))
    elif not scan.git_directory:
        remedy = f"{flags[0]} needs one" if flags else "name the files or directories to review"
        raise InvalidInputError(replace_control_characters(f"{scan.root} is not in a git repository: {remedy}."))
    else:
        yield from _ChangeSelector(request, paths, scan).list_selections()


class _ChangeSelector:
    def __init__(self, request: ScopeRequest, paths: set[str], scan: WorktreeScan) -> None:
        self._request, self._paths, self._scan = request, paths, scan
        self._directories = paths or {"."}
        reads_worktree = not request.staged and request.commit is None and not (request.pr or request.mr)
        self._excluded_files = (
            scan.status.repositories | exclude_unreadable_directories(scan, self._directories) if reads_worktree else {}
        )
        self._worktree = commit_worktree(scan, lambda path: reads_worktree and self._is_in_scope(path))

    def list_selections(self) -> Iterator[Selection]:
        request, git, store, status = self._request, self._scan.git, self._scan.store, self._scan.status
        if request.staged:
            if conflicts := list(filter(self._is_in_scope, status.conflicted_files)):
                raise InvalidInputError(
                    replace_control_characters(
                        f"{conflicts[0]} has a merge conflict, so it has no staged content. Resolve it first."
                    )
                )
            index_commit = store.create_commit(status.head, sorted(status.staged_entries.items()))
            yield self._select_range("staged", "staged changes", status.head, None, index_commit)
        elif request.commit is not None:
            commits = resolve_commit_range(git, request.commit)
            yield self._select_range("commit", *commits, commits.head)
        elif number := request.pr or request.mr:
            forge: ForgeName = "github" if request.pr else "gitlab"
            commits, description = resolve_pull_request(git, store, forge, number)
            selection = self._select_range("pr", *commits, commits.head)
            yield replace(selection, description=description, pull_request_number=number, forge=forge)
        elif request.base is not None:
            commits = resolve_branch_range(git, status, request.base)
            yield replace(self._select_range("branch", *commits, self._worktree.id), target=request.base)
        else:
            yield from self._list_default_selections()

    def _list_default_selections(self) -> Iterator[Selection]:
        """Uncommitted edits to tracked files take precedence over the branch. Untracked files and merges do not."""
        git, status = self._scan.git, self._scan.status
        uncommitted = self._select_range("uncommitted", "uncommitted changes", status.head, None, self._worktree.id)
        if not status.head:
            yield uncommitted
            raise EmptyScopeError("Nothing to review: there is no commit yet, and no file to review.")
        if not list_merge_heads(git):
            yield replace(uncommitted, requires_tracked_change=True, unreviewed_commits=self._list_branch_commits())
        try:
            commits = resolve_branch_range(git, status, None)
        except EmptyScopeError:
            yield uncommitted
            raise
        if commits.base == commits.head:
            yield uncommitted
        yield self._select_range("branch", *commits, self._worktree.id)

    def _list_branch_commits(self) -> tuple[str, ...]:
        with suppress(InvalidInputError, EmptyScopeError):
            commits = resolve_branch_range(self._scan.git, self._scan.status, None)
            return tuple(self._scan.git.get_output("rev-list", f"{commits.base}..{commits.head}", "--").split())
        return ()

    def _select_range(
        self, kind: ScopeKind, label: str, base: str | None, head: str | None, reviewed_commit: str
    ) -> Selection:
        store = self._scan.store
        previous_commit = base or store.create_commit(None)
        changes = store.list_changes(previous_commit, reviewed_commit, "-M")
        self._scan.hidden_files.add_renamed_files(changes)
        for path in sorted(self._paths):
            commits = (previous_commit, reviewed_commit)
            if not (stat_path(self._scan.root, path) or any(store.list_entries(commit, path) for commit in commits)):
                raise create_missing_path_error(path)
        return Selection(
            kind,
            f"{label}, in {_summarize_paths(self._paths)}" if self._paths else label,
            self._worktree,
            reviewed_commit,
            previous_commit,
            base,
            head,
            changes=[change for change in changes if any(map(self._is_in_scope, (change.path, change.old_path)))],
            excluded_files={path: reason for path, reason in self._excluded_files.items() if self._is_in_scope(path)},
        )

    def _is_in_scope(self, path: str) -> bool:
        return is_under(path, self._directories)


def _select_whole_files(kind: ScopeKind, paths: set[str], scan: WorktreeScan) -> Selection:
    excluded_files = exclude_unreadable_directories(scan, paths)
    tracked_files = scan.git.get_null_separated_fields("ls-files", "-z", "--", *paths) if paths else []
    untracked_paths = (*scan.status.untracked_files, *scan.status.repositories)
    listed_paths = {*tracked_files, *(path for path in untracked_paths if is_under(path, paths))}
    repositories = {path for path in listed_paths if _is_directory(scan, path)}
    files = {path for path in listed_paths - repositories if stat_path(scan.root, path)}
    named_files = set()
    for path in sorted(paths):
        if not stat_path(scan.root, path):
            raise create_missing_path_error(path)
        if not _is_directory(scan, path):
            named_files.add(path)
        elif path != "." and not any(is_under(file, (path,)) for file in files):  # ignored, or another repository
            inner_files, unreadable_directories = list_directory_files(scan.root / path, scan.store)
            named_files.update(f"{path}/{file}" for file in inner_files)
            excluded_files |= {f"{path}/{name}": UNREADABLE_DIRECTORY_REASON for name in unreadable_directories}
    excluded_files |= dict.fromkeys(_find_untracked_edits(scan, paths) - named_files, _UNTRACKED_EDIT_REASON)
    files |= named_files
    worktree = commit_worktree(scan, files.__contains__, named_files)
    excluded_files |= dict.fromkeys(repositories - paths, NESTED_REPOSITORY_REASON)
    if kind == "plan":
        label = f"plan for {_summarize_paths(paths)}" if paths else "plan"
    else:
        label = f"all of {scan.root.name}" if paths == {"."} else _summarize_paths(paths)
    return Selection(
        kind,
        label,
        worktree,
        worktree.id,
        head=scan.status.head,
        whole_files=sorted(files),
        named_files=sorted(named_files),
        excluded_files=excluded_files,
    )


def _find_untracked_edits(scan: WorktreeScan, paths: set[str]) -> set[str]:
    """Return the edited assume-unchanged and skip-worktree files. Such edits are often local credentials."""
    records = scan.git.get_null_separated_fields("ls-files", "-z", "-v", "--stage", "--", *paths) if paths else []
    flagged_records = (record[2:].split("\t", 1) for record in records if record[0] == "S" or record[0].islower())
    entries = {path: TreeEntry(*fields.split()[:2]) for fields, path in flagged_records if stat_path(scan.root, path)}
    current_entries = scan.store.hash_worktree_files(scan.git, entries) if entries else {}
    return {path for path, entry in entries.items() if current_entries.get(path) != entry}


def _is_directory(scan: WorktreeScan, path: str) -> bool:
    return (scan.root / path).is_dir(follow_symlinks=False)


def _summarize_paths(paths: set[str]) -> str:
    return format_truncated_list(sorted(paths), 3)

"""Reads the state of the user's project once: its git status, its hidden files and its unreadable directories."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from codex_review.errors import InvalidInputError
from codex_review.filesystem import contains_home_directory, is_directory, is_under
from codex_review.git.command import Git, find_project_root, join_null_terminated
from codex_review.git.object_store import ObjectStore
from codex_review.git.status import WorktreeStatus, read_status
from codex_review.text import replace_control_characters
from codex_review.workspace.exclude_patterns import ExcludePatterns
from codex_review.workspace.hidden_files import HiddenFiles

UNREADABLE_DIRECTORY_REASON = "a directory that cannot be read"
_DEFAULT_EXCLUDES = "node_modules/\nsite-packages/\n__pycache__/\n"


@dataclass(frozen=True)
class WorktreeScan:
    root: Path
    git_directory: Path | None
    """The common directory of all worktrees. None outside git, where every file that is not ignored is untracked."""
    git: Git
    store: ObjectStore
    status: WorktreeStatus
    hidden_files: HiddenFiles
    exposed_paths: tuple[str, ...]
    exclude_patterns: ExcludePatterns


def scan_worktree(
    root: Path,
    review_directory: Path,
    exposed_paths: Iterable[str],
    hidden_paths: Iterable[str] = (),
    exclude: Iterable[str] = (),
) -> WorktreeScan:
    """Scan `root`, and create the object store in `review_directory` if it has none."""
    if not is_directory(root):
        raise InvalidInputError(
            replace_control_characters(
                f"The reviewed directory {root} no longer exists. Move it back, or start a new review."
            )
        )
    if contains_home_directory(root):
        raise InvalidInputError(
            replace_control_characters(
                f"{root} is or contains your home directory. Run the review in a project's directory."
            )
        )
    object_format, git_directory = _identify_repository(root)
    store = ObjectStore(review_directory)
    if not store.path.exists():
        store.create_repository(git_directory, object_format)
    git = _create_user_git(root, git_directory, store)
    status = _read_worktree_status(git) if git_directory else _read_directory_status(root, store)
    exposed_paths = tuple(exposed_paths)
    hidden_files = HiddenFiles(root, exposed_paths)
    hidden_files.add_paths(hidden_paths)
    hidden_files.add_worktree_secrets(status)
    return WorktreeScan(root, git_directory, git, store, status, hidden_files, exposed_paths, ExcludePatterns(exclude))


def list_directory_files(directory: Path, store: ObjectStore) -> tuple[list[str], set[str]]:
    """Return the files in `directory` that are not ignored, and its unreadable subdirectories, relative to it.

    A rule that ignores `directory` itself does not count.
    """
    git = Git(directory).with_overrides(_redirect_lfs_storage(store))
    if git.try_get_output("rev-parse", "--is-inside-work-tree") == "true" and not _find_ignored_paths(git, ["."]):
        paths = git.get_null_separated_fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
        return [path for path in paths if not os.path.isdir(directory / path)], set()  # noqa: PTH112
    status = _read_directory_status(directory, store)
    return list(status.dirty_files), status.unreadable_directories


def exclude_unreadable_directories(
    scan: WorktreeScan, scope_paths: Collection[str], reviewed_files: Collection[str] = ()
) -> dict[str, str]:
    """Return the unreadable directories under `scope_paths`, each with the reason for excluding it.

    Raises InvalidInputError if one has tracked, named or reviewed files, because git would report those as unchanged.
    """
    unreadable = scan.status.unreadable_directories
    directories = [directory for directory in sorted(unreadable) if is_under(directory, scope_paths)]
    tracked_files = scan.git.get_null_separated_fields("ls-files", "-z", "--", *directories) if directories else []
    for directory in sorted(unreadable):
        if any(is_under(path, (directory,)) for path in (*scope_paths, *reviewed_files, *tracked_files)):
            path = scan.root / directory
            raise InvalidInputError(
                replace_control_characters(
                    f"Cannot read the directory {path}, which has files to review. Fix its permissions."
                )
            )
    return dict.fromkeys(directories, UNREADABLE_DIRECTORY_REASON)


def _read_worktree_status(git: Git) -> WorktreeStatus:
    status = read_status(git)
    # git lists the files of a directory that has read permission but no search permission.
    parents = {path.rpartition("/")[0] for path in status.untracked_files}
    status.unreadable_directories |= {parent for parent in parents if not os.access(git.cwd / parent, os.X_OK)}
    _remove_untracked_files(status, status.unreadable_directories)
    return status


def _read_directory_status(directory: Path, store: ObjectStore) -> WorktreeStatus:
    """Return the status of a `directory` that no repository tracks, under the ignore rules in it and above it."""
    status = _read_worktree_status(_create_user_git(directory, None, store))
    environments = {path.removesuffix("/pyvenv.cfg") for path in status.untracked_files if path.endswith("/pyvenv.cfg")}
    ignored_files = _apply_outer_ignore_rules(directory, status.untracked_files, store)
    status.ignored_paths += [*(f"{path}/" for path in environments), *ignored_files]
    _remove_untracked_files(status, environments.union(ignored_files))
    return status


def _apply_outer_ignore_rules(directory: Path, files: Collection[str], store: ObjectStore) -> list[str]:
    """Return the `files` of `directory` that the repository or the `.gitignore` files above it ignore."""
    parents = [parent for parent in directory.parents if not contains_home_directory(parent)]
    root = find_project_root(directory)
    if root == directory:
        root = next((parent for parent in reversed(parents) if os.path.isfile(parent / ".gitignore")), root)  # noqa: PTH113
    if root == directory:
        return []
    git, prefix = _create_user_git(root, _identify_repository(root)[1], store), f"{directory.relative_to(root)}/"
    if _find_ignored_paths(git, [prefix]):  # under another directory name, only the other rules match
        prefix = "codex-review-directory/"
    return [path.removeprefix(prefix) for path in _find_ignored_paths(git, [prefix + file for file in files])]


def _find_ignored_paths(git: Git, paths: Iterable[str]) -> list[str]:
    git = git.with_overrides(GIT_LITERAL_PATHSPECS="0")  # check-ignore rejects that setting, and expands no glob
    stdin = join_null_terminated(f"./{path}" for path in paths)
    fields = git.get_null_separated_fields("check-ignore", "--no-index", "-z", "--stdin", stdin=stdin)
    return [path.removeprefix("./") for path in fields]


def _remove_untracked_files(status: WorktreeStatus, paths: Collection[str]) -> None:
    for path in [path for path in status.untracked_files if is_under(path, paths)] if paths else ():
        status.untracked_files.remove(path)
        del status.dirty_files[path]


def _create_user_git(root: Path, git_directory: Path | None, store: ObjectStore) -> Git:
    """Return git for the working tree at `root`, with the user's configuration."""
    git = Git(root).with_overrides(_redirect_lfs_storage(store))
    if not git_directory:  # the store has no branch and no index, so it serves as an empty repository
        (store.path / "info").mkdir(exist_ok=True)
        (store.path / "info/exclude").write_text(_DEFAULT_EXCLUDES)
        return git.with_overrides(GIT_DIR=str(store.path), GIT_WORK_TREE=str(root))
    # `git commit -a` and `git commit PATH` give their hooks a temporary index, which is what gets committed.
    index = (root / os.environ.get("GIT_INDEX_FILE", "index")).resolve()
    is_hook_index = index.is_relative_to(git_directory) and index.suffix == ".lock" and index.is_file()
    return git.with_overrides(GIT_INDEX_FILE=str(index)) if is_hook_index else git


def _redirect_lfs_storage(store: ObjectStore) -> str:
    """Git LFS's clean filter, which `git status` also runs, copies each file into this directory."""
    return f"lfs.storage={store.path / 'lfs'}"


def _identify_repository(root: Path) -> tuple[str, Path | None]:
    """Return the object format and the git directory of the repository whose top level is `root`."""
    if output := Git(root).try_get_output("rev-parse", "--show-object-format", "--show-cdup", "--git-common-dir"):
        object_format, directory = output.split("\n", 1)
        if directory.startswith("\n"):
            return object_format, (root / directory[1:]).resolve()
    return "sha1", None

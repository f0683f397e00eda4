"""Creates the writable copy of the project in which one command runs."""

import os
import subprocess
from collections import defaultdict
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from codex_review.agents.access_policy import find_denied_entries, get_credential_paths, is_inside
from codex_review.reproduction.relocation import contains_install_paths, relocate_environment, relocate_files
from codex_review.workspace.dependencies import find_virtual_environments
from codex_review.workspace.secret_names import is_secret
from codex_review.workspace.workspace import Workspace

_BLOCK_BYTES = 4096
_PROCESS_COUNT = min(4, os.process_cpu_count() or 1)
_MAX_ARGUMENT_COUNT = 500
_SKIPPED_FILE_ERRORS = ("Permission denied", "No such file or directory")
"""A dependency directory can have a file of another user, and can change during the copy."""


@dataclass(frozen=True)
class _TreeSummary:
    byte_count: int
    relocatable_files: tuple[Path, ...]
    """Symbolic links with an absolute target, and the files in which installers write absolute paths."""


def create_project_copy(workspace: Workspace, destination: Path) -> None:
    """Copy the snapshot, the dependency directories and the generated files to the absent or empty `destination`.

    No file shares an inode with the original. Raises OSError if the copy fails.
    """
    destination.mkdir(parents=True, exist_ok=True)
    destination, snapshot = destination.resolve(), workspace.snapshot_directory
    environments = find_virtual_environments(workspace.root, workspace.dependency_paths)
    entries = {path: workspace.root / path for path in _list_generated_files(workspace)}
    for path, directory in environments.items():
        entries |= {f"{path}/{name}": directory / name for name in _list_environment_files(directory)}
    relocatable_files = [path for path in entries if path.rpartition("/")[0].endswith("/bin")]
    denied_paths: list[Path] = []
    for path, directory, denied_entries in _list_dependencies(workspace):
        entries[path] = directory
        denied_paths += denied_entries
        summary = _summarize_tree(directory, directory.stat().st_mtime_ns, frozenset(denied_entries))
        relocatable_files += [f"{path}/{file}" for file in summary.relocatable_files]

    plan = _CopyPlan(snapshot, denied_paths)
    for path, source in entries.items():
        if _accepts_entry(snapshot, path):
            plan.add_entry(source, path)
    plan.copy_entries(destination)

    # A linked environment can belong to the main worktree, and then has that worktree's paths.
    new_paths = dict.fromkeys(workspace.user_directories, destination)
    new_paths |= {real: destination / path for path, real in (workspace.dependency_paths | environments).items()}
    relocate_files([destination / path for path in relocatable_files], new_paths)
    for path, directory in environments.items():
        relocate_environment(directory, destination / path)


def estimate_copy_bytes(workspace: Workspace) -> int:
    """Return the disk space that `create_project_copy` needs on a file system without copy-on-write."""
    trees = [(workspace.snapshot_directory, frozenset[Path]())]
    trees += [(directory, frozenset(denied_entries)) for _, directory, denied_entries in _list_dependencies(workspace)]
    files = [workspace.root / path for path in _list_generated_files(workspace)]
    for directory in find_virtual_environments(workspace.root, workspace.dependency_paths).values():
        files += [directory / name for name in _list_environment_files(directory)]
    tree_bytes = sum(_summarize_tree(tree, tree.stat().st_mtime_ns, denied).byte_count for tree, denied in trees)
    return tree_bytes + sum(file.lstat().st_size for file in files)


class _CopyPlan:
    """The arguments of the `cp` processes. Each path of the copy has one source, and the snapshot takes precedence."""

    def __init__(self, snapshot: Path, denied_paths: Collection[Path]) -> None:
        self._snapshot = snapshot
        self._denied_paths = set(map(str, denied_paths))
        self._partial_directories = {str(parent) for path in denied_paths for parent in path.parents}
        self._sources: defaultdict[str, list[str]] = defaultdict(list)
        """The entries to copy recursively, by the relative path of their target directory."""

    def add_entry(self, source: Path, path: str) -> None:
        """Add `source` as the relative `path`. A file must have the same base name in both."""
        existing_path = self._snapshot / path
        if source.is_dir(follow_symlinks=False):
            if existing_path.is_dir(follow_symlinks=False) or not os.path.lexists(existing_path):
                self._add_children(source, path)
        elif not os.path.lexists(existing_path):
            self._sources[path.rpartition("/")[0]].append(str(source))

    def copy_entries(self, destination: Path) -> None:
        batches = [([f"{self._snapshot}/."], destination)]
        for path, sources in self._sources.items():
            (destination / path).mkdir(parents=True, exist_ok=True)
            batch_count = max(min(_PROCESS_COUNT, len(sources) // 4), -(-len(sources) // _MAX_ARGUMENT_COUNT))
            batches += [(sources[index::batch_count], destination / path) for index in range(batch_count)]
        with ThreadPoolExecutor(_PROCESS_COUNT + 1) as executor:
            list(executor.map(lambda batch: _run_cp(*batch), batches))

    def _add_children(self, directory: Path, path: str) -> None:
        sources, is_in_snapshot = self._sources[path], (self._snapshot / path).exists()
        for entry in _list_entries(directory):
            if entry.path in self._denied_paths:
                continue
            # `.pnpm` has nearly all files of its `node_modules`, so its children are divided among the processes.
            if is_in_snapshot or entry.path in self._partial_directories or entry.name == ".pnpm":
                self.add_entry(Path(entry.path), f"{path}/{entry.name}")
            else:
                sources.append(entry.path)


def _run_cp(sources: list[str], directory: Path) -> None:
    """-P copies links as links. -p keeps modification times, on which the dependencies' bytecode depends."""
    result = subprocess.run(
        ["cp", "-RPp", "--", *sources, directory],
        env={"PATH": os.pathsep.join([os.defpath, "/run/current-system/sw/bin"]), "LC_ALL": "C"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    lines = result.stderr.decode(errors="replace").splitlines() or [f"cp exited with code {result.returncode}"]
    errors = [line for line in lines if not line.endswith(_SKIPPED_FILE_ERRORS)]
    if result.returncode and errors:
        raise OSError(errors[0])


def _accepts_entry(snapshot: Path, path: str) -> bool:
    """Return whether each parent of the relative `path` is absent from `snapshot` or is a real directory there."""
    parents = (snapshot / parent for parent in Path(path).parents)
    return all(parent.is_dir(follow_symlinks=False) or not os.path.lexists(parent) for parent in parents)


def _list_dependencies(workspace: Workspace) -> Iterator[tuple[str, Path, list[Path]]]:
    """Yield the relative path, the real path and the denied entries of each outermost dependency directory."""
    credential_paths = get_credential_paths()
    for path, directory in workspace.dependency_paths.items():
        is_nested = any(str(parent) in workspace.dependency_paths for parent in Path(path).parents)
        if is_nested or any(is_inside(credential_path, [directory]) for credential_path in credential_paths):
            continue
        try:
            denied_entries = find_denied_entries(directory)
        except OSError:  # the agents may not read this directory either
            continue
        yield path, directory, denied_entries


def _list_generated_files(workspace: Workspace) -> list[str]:
    """A file whose directory is not in the snapshot belongs to no reviewed package."""
    return [path for path in workspace.list_generated_files() if (workspace.snapshot_directory / path).parent.is_dir()]


def _list_environment_files(directory: Path) -> list[str]:
    """Return `pyvenv.cfg`, the interpreter and the scripts. Users export credentials in the activation scripts."""
    names = ["pyvenv.cfg", *(["lib64"] if (directory / "lib64").is_symlink() else [])]
    if not (directory / "bin").is_symlink():
        names += [
            f"bin/{entry.name}"
            for entry in _list_entries(directory / "bin")
            if entry.is_file()
            and os.access(entry.path, os.X_OK)
            and "activate" not in entry.name.lower()
            and not is_secret(entry.name)
        ]
    return names


@lru_cache(maxsize=512)
def _summarize_tree(root: Path, _mtime_ns: int, denied_paths: frozenset[Path]) -> _TreeSummary:
    """Walk `root` once for each `_mtime_ns`. The returned paths are relative to `root`."""
    byte_count, relocatable_files = 0, []
    skipped_paths, directories = set(map(str, denied_paths)), [str(root)]
    while directories:
        directory = directories.pop()
        for entry in _list_entries(directory):
            if entry.path in skipped_paths:
                continue
            byte_count += _BLOCK_BYTES
            try:
                if entry.is_dir(follow_symlinks=False):
                    directories.append(entry.path)
                    continue
                if entry.is_symlink():
                    is_relocatable = Path(entry.path).readlink().is_absolute()
                else:
                    byte_count += entry.stat().st_size
                    is_relocatable = contains_install_paths(directory, entry.name)
            except OSError:  # `cp` skips this entry too
                continue
            if is_relocatable:
                relocatable_files.append(Path(entry.path).relative_to(root))
    return _TreeSummary(byte_count, tuple(relocatable_files))


def _list_entries(directory: Path | str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(directory) as entries:
            return list(entries)
    except OSError:
        return []

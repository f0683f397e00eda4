"""Reads files exactly as the agents see them, whether or not the snapshot is currently on disk."""

import os
from collections.abc import Collection
from pathlib import Path

from codex_review.filesystem import MAX_FILE_BYTES, get_relative_path, get_stat_signature, is_under, read_file
from codex_review.git.command import GitError
from codex_review.git.object_store import SYMLINK_MODE, TreeEntry
from codex_review.workspace.input_files import InputFiles
from codex_review.workspace.manifest import ReviewManifest
from codex_review.workspace.scan import WorktreeScan
from codex_review.workspace.snapshot import redact_snapshot_file

_MAX_LINK_DEPTH = 8


class TreeReader:
    """Reads redacted files from `entries`. Symbolic links are followed only to other entries."""

    def __init__(self, scan: WorktreeScan, entries: dict[str, TreeEntry]) -> None:
        self._scan, self.entries = scan, entries

    def read_blob(self, path: str) -> bytes | None:
        """Return the content of `path` without redaction or link resolution."""
        if not (entry := self.entries.get(path)):
            return None
        try:
            return self._scan.store.read_blobs([entry.id], MAX_FILE_BYTES).get(entry.id)
        except GitError:
            return None

    def read_file(self, path: str) -> bytes | None:
        for _ in range(_MAX_LINK_DEPTH):
            if path in self._scan.hidden_files or (content := self.read_blob(path)) is None:
                break
            if self.entries[path].mode != SYMLINK_MODE:
                return redact_snapshot_file(content)
            path = os.path.normpath(Path(path).parent / os.fsdecode(content))
        return None


class ReviewedContent:
    def __init__(
        self,
        manifest: ReviewManifest,
        scan: WorktreeScan,
        tree: TreeReader,
        input_files: InputFiles,
        snapshot_directory: Path,
        dependency_directories: dict[str, Path],
    ) -> None:
        self._scan, self._tree, self._input_files = scan, tree, input_files
        self._snapshot_directory, self._dependency_directories = snapshot_directory, dependency_directories
        self._indexes = {path: index for index, path in enumerate(manifest.files)}
        watched_files = () if manifest.differs_from_worktree else manifest.files
        self._comparisons = {path: (manifest.stat_signatures[path], False) for path in watched_files}

    @property
    def paths(self) -> Collection[str]:
        return self._tree.entries.keys()

    @property
    def scope_paths(self) -> Collection[str]:
        return self._indexes.keys()

    def is_hidden(self, path: str) -> bool:
        hidden_files = self._scan.hidden_files
        return path in hidden_files and not hidden_files.is_exposed(path)

    def is_ignored(self, path: str) -> bool:
        """Return whether `path` is a git-ignored file in the user's directory, or is in such a directory."""
        return is_under(path, {ignored_path.removesuffix("/") for ignored_path in self._scan.status.ignored_paths})

    def is_symlink(self, path: str) -> bool:
        return path in self._tree.entries and self._tree.entries[path].mode == SYMLINK_MODE

    def get_object_format(self) -> str:
        """Return the hash algorithm of the repository, such as "sha1"."""
        return self._scan.store.git.get_output("rev-parse", "--show-object-format")

    def read_unredacted_file(self, path: str) -> bytes | None:
        """Return the reviewed content of `path` with its secrets. It must never be printed or sent to an agent."""
        return self._tree.read_blob(path)

    def read_file(self, path: str) -> bytes | None:
        if (content := _read_inside(self._snapshot_directory, path)) is not None:
            return content
        for directory, real_path in self._dependency_directories.items():
            if is_under(path, (directory,)) and not (inner_path := path.removeprefix(f"{directory}/")).startswith("."):
                content = _read_inside(real_path, inner_path)
                return content and redact_snapshot_file(content)
        return self._tree.read_file(path)

    def read_diff(self, path: str) -> str:
        return self._input_files.read_diff(self._indexes[path], path) if path in self._indexes else ""

    def list_modified_files(self) -> list[str]:
        """Return the reviewed files whose content in the user's directory now differs from the reviewed content."""
        for path, (old_signature, _) in self._comparisons.items():
            if (signature := get_stat_signature(self._scan.root, path)) != old_signature:
                versions = (read_file(self._scan.root, path), self._tree.read_blob(path))
                current, reviewed = (content and content.replace(b"\r\n", b"\n") for content in versions)
                self._comparisons[path] = (signature, current != reviewed)
        return [path for path, (_, is_modified) in self._comparisons.items() if is_modified]


def _read_inside(directory: Path, path: str) -> bytes | None:
    """Read `path`, following symbolic links only while they stay inside `directory`."""
    target = get_relative_path((directory / path).resolve(), directory)
    return read_file(directory, target) if target else None

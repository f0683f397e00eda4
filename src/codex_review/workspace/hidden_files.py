"""The files that git would include in a snapshot, but that no agent may read."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from codex_review.filesystem import MAX_FILE_BYTES, get_hard_link_id, get_relative_path, is_under, stat_path
from codex_review.git.command import Git, join_null_terminated
from codex_review.git.object_store import SYMLINK_MODE, FileChange, ObjectStore, TreeEntry
from codex_review.git.status import WorktreeStatus
from codex_review.workspace.secret_names import is_secret

_ENCRYPTING_FILTER = re.compile(r"crypt|sops|strongbox|vault|secret|openssl|gpg|\bage\b", re.IGNORECASE)


class HiddenFiles:
    """`path in hidden_files` works for any root-relative path. `paths` are those known to exist in some version."""

    def __init__(self, root: Path, exposed_paths: Iterable[str]) -> None:
        self.paths: set[str] = set()
        self.has_exposed_secret = False
        self._root = root
        self._exposed = {relative for path in exposed_paths if (relative := get_relative_path(Path(path), root))}

    def __contains__(self, path: str) -> bool:
        return path in self.paths or (is_secret(path) and not self.is_exposed(path))

    def is_exposed(self, path: str) -> bool:
        return is_under(path, self._exposed)

    def add_paths(self, paths: Iterable[str]) -> None:
        for path in paths:
            if self.is_exposed(path):
                self.has_exposed_secret = True
            else:
                self.paths.add(path)

    def add_worktree_secrets(self, status: WorktreeStatus) -> None:
        """Add secret-like names, the targets of symbolic links with such names, and hard links to private files."""
        ignored_files = [path for path in status.ignored_paths if not path.endswith("/")]
        self.add_paths(path for path in (*status.dirty_files, *ignored_files) if is_secret(path))
        targets = [target for path in self.paths if (target := (self._root / path).resolve()).is_file()]
        self.add_paths(filter(None, (get_relative_path(target, self._root) for target in targets)))
        if link_ids := {get_hard_link_id(self._root, path) for path in (*self.paths, *ignored_files)} - {None}:
            self.add_paths([path for path in status.dirty_files if get_hard_link_id(self._root, path) in link_ids])

    def add_tree_secrets(self, store: ObjectStore, entries: dict[str, TreeEntry]) -> None:
        """Add the secret-like names in `entries`, and the targets of those that are symbolic links."""
        secret_paths = list(filter(is_secret, entries))
        self.add_paths(secret_paths)
        links = {path: entries[path].id for path in secret_paths if entries[path].mode == SYMLINK_MODE}
        targets = store.read_blobs(links.values(), MAX_FILE_BYTES) if links else {}
        for path, blob_id in links.items():
            target = os.path.normpath(Path(path).parent / os.fsdecode(targets.get(blob_id, b"")))
            if path in self and target in entries:
                self.add_paths([target])

    def add_encrypted_files(self, git: Git, changed_paths: Collection[str], all_paths: Collection[str]) -> None:
        """Add the files with an encrypting filter. For an exposed one, the snapshot gets the plaintext from disk."""
        # Where no such filter is configured, the repository is locked and its unchanged files are ciphertext.
        configured_filters = git.try_get_output("config", "--get-regexp", r"^filter\.") or ""
        paths = [*changed_paths, *(all_paths if _ENCRYPTING_FILTER.search(configured_filters) else ())]
        stdin = join_null_terminated(paths)
        fields = git.get_null_separated_fields("check-attr", "-z", "--stdin", "filter", stdin=stdin)
        filter_names = {name for name in set(fields[2::3]) if _ENCRYPTING_FILTER.search(name)}
        self.paths.update(path for path, name in zip(fields[::3], fields[2::3], strict=True) if name in filter_names)

    def add_ignored_files(self, status: WorktreeStatus, paths: Iterable[str]) -> None:
        """Add the `paths` that git now ignores. After `git rm --cached`, commits still hold such a file's content."""
        if ignored_paths := {path.removesuffix("/") for path in status.ignored_paths}:
            self.add_paths([path for path in paths if is_under(path, ignored_paths) and stat_path(self._root, path)])

    def add_renamed_files(self, changes: Iterable[FileChange]) -> None:
        for change in changes:
            if change.old_path in self or change.path in self:
                self.add_paths((change.old_path, change.path))

"""Builds the snapshot: the private, redacted copy of the reviewed content in which the agents work."""

import codecs
import hashlib
import os
from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from codex_review.errors import InvalidInputError
from codex_review.filesystem import (
    BINARY_SAMPLE_BYTES,
    MAX_BINARY_FILE_BYTES,
    MAX_FILE_BYTES,
    get_relative_path,
    is_binary,
    is_oversized,
    is_under,
    read_file,
)
from codex_review.git.command import Git, GitError
from codex_review.git.object_store import GITLINK_MODE, SYMLINK_MODE, ObjectStore, TreeEntry
from codex_review.redaction import CANDIDATE_PATTERN, redact_file_content
from codex_review.text import replace_control_characters
from codex_review.workspace.manifest import ReviewManifest
from codex_review.workspace.scan import WorktreeScan, list_directory_files
from codex_review.workspace.secret_names import is_secret

_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SEARCH_PATTERN = "|".join([CANDIDATE_PATTERN, *(os.fsdecode(mark) for mark in _UTF_16_MARKS)])


def list_snapshot_entries(scan: WorktreeScan, commit: str, prefix: str = "") -> dict[str, TreeEntry]:
    """Return the files of `commit` and, recursively, of its checked-out submodules, with `prefix` on each path."""
    entries = scan.store.list_entries(commit)
    if prefix:
        entries = {prefix + path: entry for path, entry in entries.items()}
    for path, entry in [(path, entry) for path, entry in entries.items() if entry.mode == GITLINK_MODE]:
        del entries[path]
        directory = scan.root / path
        if os.path.lexists(directory / ".git") and (git_directory := Git(directory).find_common_directory()):
            scan.store.add_alternate(git_directory / "objects")
            with suppress(GitError):  # the submodule has not fetched this commit
                entries |= list_snapshot_entries(scan, entry.id, f"{path}/")
    return entries


def filter_snapshot_entries(
    entries: dict[str, TreeEntry], manifest: ReviewManifest, scan: WorktreeScan
) -> dict[str, TreeEntry]:
    """Remove hidden and oversized files, and the files outside both the sparse checkout and the scope."""
    omitted_files = scan.hidden_files.paths.union(manifest.oversized_files)
    if sparse_paths := _list_sparse_paths(scan.git):
        omitted_files |= {path for path in entries if is_under(path, sparse_paths)}.difference(manifest.files)
    return {path: entry for path, entry in entries.items() if path not in omitted_files}


def write_snapshot(store: ObjectStore, entries: dict[str, TreeEntry], directory: Path) -> None:
    """Write `entries` to `directory`, redacted, without oversized files and links that lead outside it."""
    sizes = store.get_blob_sizes([entry.id for entry in entries.values()])
    if missing_paths := [path for path, entry in entries.items() if entry.id not in sizes]:
        raise GitError(
            replace_control_characters(f"The repository does not have the reviewed content of {missing_paths[0]}.")
        )
    entries = {path: entry for path, entry in entries.items() if sizes[entry.id] <= MAX_FILE_BYTES}
    for path in store.check_out_entries(entries, directory, _SEARCH_PATTERN):
        file = directory / path
        if not file.is_symlink():  # on a case-insensitive file system, a link can replace a file
            content = file.read_bytes()
            if (redacted := redact_snapshot_file(content)) != content:
                file.write_bytes(redacted)
    for path, entry in entries.items():
        if entry.mode == SYMLINK_MODE:
            if not (directory / path).resolve().is_relative_to(directory):
                (directory / path).unlink()
        elif sizes[entry.id] > MAX_BINARY_FILE_BYTES and is_binary(
            read_file(directory, path, BINARY_SAMPLE_BYTES) or b""
        ):
            (directory / path).unlink()


def redact_snapshot_file(content: bytes) -> bytes:
    """Like `redact_file_content`, but also for UTF-16 with a byte order mark, which the agents' tools decode."""
    if content.startswith(_UTF_16_MARKS):
        text = content.decode("utf-16", "replace").encode()
        if (redacted := redact_file_content(text)) != text:
            return redacted.decode().encode("utf-16")
    return redact_file_content(content)


def get_exposed_destination(path: Path, root: Path, snapshot_directory: Path, exposed_directory: Path) -> Path:
    """Return where the copy of `path` goes: in the snapshot, unless it is outside `root` or in a git directory."""
    relative_path = get_relative_path(path, root)
    if relative_path is None or ".git" in path.parts:
        return exposed_directory / path.relative_to(path.anchor)
    return snapshot_directory / relative_path


def copy_exposed_files(scan: WorktreeScan, snapshot_directory: Path, exposed_directory: Path) -> None:
    """Copy what `--expose` names, redacted. A file of the reviewed revision is not overwritten."""
    for exposed_path in map(Path, scan.exposed_paths):
        for file in _list_exposed_files(scan, exposed_path):
            destination = get_exposed_destination(file, scan.root, snapshot_directory, exposed_directory)
            source = file.resolve() if file == exposed_path else file
            if os.path.lexists(destination) or source.is_symlink():
                continue
            content = read_file(source.parent, source.name)
            if content is not None and not is_oversized(content, len(content)):
                with suppress(FileExistsError, NotADirectoryError):  # the reviewed revision has a file at a parent path
                    destination.parent.mkdir(parents=True, exist_ok=True)
                    destination.write_bytes(redact_snapshot_file(content))
            elif file == exposed_path and file.exists():
                raise InvalidInputError(
                    replace_control_characters(
                        f"--expose {file}: the file is too large, unreadable or not a regular file."
                    )
                )


def hash_exposed_files(scan: WorktreeScan, skipped_paths: Container[str]) -> dict[str, str]:
    """Return the SHA-256 of each file that `--expose` names, except the root-relative `skipped_paths`."""
    digests = {}
    for exposed_path in map(Path, scan.exposed_paths):
        for file in _list_exposed_files(scan, exposed_path):
            if (get_relative_path(file, scan.root) or "") not in skipped_paths:
                source = file.resolve() if file == exposed_path else file
                digests[str(file)] = hashlib.sha256(read_file(source.parent, source.name) or b"").hexdigest()
    return digests


def _list_exposed_files(scan: WorktreeScan, path: Path) -> Iterator[Path]:
    """Inside the project, a directory is exposed whole. Outside it, ignored and secret-like files stay hidden."""
    if not path.is_dir():
        yield path
    elif path.is_relative_to(scan.root):
        for directory, subdirectories, names in path.walk():
            subdirectories[:] = [name for name in subdirectories if name != ".git"]
            yield from (directory / name for name in names if name != ".git")
    else:
        files = (path / name for name in list_directory_files(path, scan.store)[0])
        yield from (file for file in files if not is_secret(str(file)))


def _list_sparse_paths(git: Git) -> set[str]:
    """Return the outermost paths that a sparse checkout omits."""
    if git.try_get_output("config", "--type=bool", "core.sparseCheckout") != "true":
        return set()
    records = git.get_null_separated_fields("ls-files", "-t", "-z")
    present_paths = {Path(record[2:]).parent for record in records if record[0] != "S"}
    present_directories = {parent for path in present_paths for parent in (path, *path.parents)} | {Path()}
    omitted_paths = set()
    for path in (Path(record[2:]) for record in records if record[0] == "S"):
        while path.parent not in present_directories:
            path = path.parent
        omitted_paths.add(path.as_posix())
    return omitted_paths

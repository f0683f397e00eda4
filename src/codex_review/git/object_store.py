"""The private git repository of one review.

It reads the user's objects as alternates and writes only to itself. The index and the working tree become commits
here, so every scope is a pair of commits. The user's git configuration applies only in `hash_worktree_files`.
"""

import copy
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import NamedTuple

from codex_review.filesystem import MAX_FILE_BYTES
from codex_review.git.command import Git, GitError, join_null_terminated

ABSENT_MODE, FILE_MODE, SYMLINK_MODE, GITLINK_MODE = "000000", "100644", "120000", "160000"

_PATCH_HEADER = re.compile(rb"^diff --git ", re.MULTILINE)
_HUNK_HEADER = re.compile(rb"^@@ ", re.MULTILINE)
_ESCAPED_CHARACTER = re.compile(rb'["\\\n]')
_ISOLATED_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
}
# With core.ignorecase, fast-import merges pay.py and Pay.py. A split index would be written to the user's .git.
_PLAIN_INDEX_CONFIG = (
    "core.ignorecase=false", "core.splitIndex=false", "core.sparseCheckout=false", "index.sparse=false",
    "core.untrackedCache=false", "core.ignoreStat=false", "core.safecrlf=false", "core.fsync=none",
    "core.compression=1",
)  # fmt: skip
_WORKTREE_OBJECTS = "worktree"
_MAX_PATHSPEC_COUNT = 500


class TreeEntry(NamedTuple):
    mode: str
    id: str = ""


ABSENT_ENTRY = TreeEntry(ABSENT_MODE)


class BlobContent(NamedTuple):
    mode: str
    content: bytes


class FileChange(NamedTuple):
    old_path: str
    path: str
    old: TreeEntry
    new: TreeEntry


class ObjectStore:
    def __init__(self, review_directory: Path) -> None:
        self.path = review_directory / "store"
        environment = {"GIT_DIR": str(self.path), "XDG_CONFIG_HOME": str(self.path), **_ISOLATED_ENVIRONMENT}
        self.git = Git(review_directory, environment, _PLAIN_INDEX_CONFIG)
        self._objects = self.path / "objects"

    def create_repository(self, alternate_git_directory: Path | None, object_format: str) -> None:
        self.git.run_process("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
        (self._objects / _WORKTREE_OBJECTS / "pack").mkdir(parents=True)
        (self.path / "info").mkdir()
        self.add_alternate(Path(_WORKTREE_OBJECTS))
        if alternate_git_directory:
            self.add_alternate(alternate_git_directory / "objects")
            if (alternate_git_directory / "shallow").exists():
                shutil.copyfile(alternate_git_directory / "shallow", self.path / "shallow")

    def add_alternate(self, object_directory: Path) -> None:
        with (self._objects / "info/alternates").open("ab") as alternates:
            alternates.write(_quote_path(str(object_directory)) + b"\n")

    def copy_objects_from(self, other: ObjectStore) -> None:
        """Copy instead of adding an alternate, because the other review may be deleted first."""

        def copy_missing_file(source: str, destination: str) -> None:
            if not os.path.lexists(destination):  # an existing object is read-only and has the same content
                shutil.copy2(source, destination)

        ignore = shutil.ignore_patterns("info")
        shutil.copytree(
            other._objects, self._objects, ignore=ignore, copy_function=copy_missing_file, dirs_exist_ok=True
        )

    def with_objects_of(self, other: ObjectStore) -> ObjectStore:
        """Return a view of this store that also reads the objects of `other`."""
        view = copy.copy(self)
        view.git = self.git.with_overrides(
            GIT_ALTERNATE_OBJECT_DIRECTORIES=os.fsdecode(_quote_path(str(other._objects)))
        )
        return view

    def is_ancestor(self, ancestor: str, commit: str) -> bool:
        """A commit is its own ancestor. Return False if either commit is missing."""
        return self.git.try_get_output("merge-base", "--is-ancestor", ancestor, commit) is not None

    def is_merge_result(self, change: FileChange, base: TreeEntry, result: TreeEntry) -> bool:
        """Return whether a three-way merge of `change` onto `base` gives `result`. False if a blob is missing."""
        entries = (base, change.old, change.new)
        if base.id == change.new.id or change.old.id == change.new.id:
            return result.id == base.id
        if any(entry.mode in (ABSENT_MODE, GITLINK_MODE) for entry in (*entries, result)):
            return False
        with tempfile.TemporaryDirectory(dir=self.path) as temporary_directory:
            files = [Path(temporary_directory, name) for name in ("base", "old", "new")]
            try:
                contents = self.read_blobs({entry.id for entry in (*entries, result)}, MAX_FILE_BYTES)
                for file, entry in zip(files, entries, strict=True):
                    file.write_bytes(contents[entry.id])
                return self.git.get_bytes("merge-file", "--stdout", *map(str, files)) == contents[result.id]
            except GitError, KeyError:  # a conflict, or a missing, binary or oversized blob
                return False

    def pack_objects(self, object_ids: Iterable[str], subdirectory: str = ".") -> None:
        """Copy objects from the alternates, where `git gc` may delete them."""
        prefix = self._objects / subdirectory / "pack/pack"
        self.git.run_process("pack-objects", "--quiet", "--window=0", str(prefix), stdin=_join_lines(object_ids))

    def hash_worktree_files(self, user_git: Git, files: Mapping[str, TreeEntry | None]) -> dict[str, TreeEntry]:
        """Store `files` as `git add` would, with clean filters and conversions. Values are the user's index entries.

        git updates the modification time of an object that it finds in an alternate, so it gets an object directory
        without alternates. That holds the indexed blobs, because line ending conversion depends on them.
        """
        indexed_entries = {path: entry for path, entry in files.items() if entry}
        with tempfile.TemporaryDirectory(dir=self.path) as temporary_directory:
            git = user_git.with_overrides(
                *_PLAIN_INDEX_CONFIG,
                GIT_INDEX_FILE=f"{temporary_directory}/index",
                GIT_OBJECT_DIRECTORY=str(self._objects / _WORKTREE_OBJECTS),
            )
            if indexed_entries:
                self.pack_objects((entry.id for entry in indexed_entries.values()), _WORKTREE_OBJECTS)
                _fill_index(git, indexed_entries)
            git.run_process("update-index", "--add", "--remove", "-z", "--stdin", stdin=join_null_terminated(files))
            records = (record.split("\t", 1) for record in git.get_null_separated_fields("ls-files", "--stage", "-z"))
            return {path: TreeEntry(*fields.split(" ")[:2]) for fields, path in records}

    def create_commit(self, parent: str | None, edits: Iterable[tuple[str, TreeEntry | BlobContent]] = ()) -> str:
        """Apply `edits` to `parent` and return the commit ID. A directory's edit must precede those inside it."""
        with tempfile.TemporaryFile(dir=self.path) as stream:
            stream.write(b"commit refs/latest\nmark :1\ncommitter review <> 0 +0000\ndata 0\n")
            if parent:
                stream.write(f"from {parent}\n".encode())
            header_length = stream.tell()
            for path, edit in edits:
                stream.write(_format_edit(_quote_path(path), edit))
            if parent and stream.tell() == header_length:
                return parent
            stream.write(b"\nget-mark :1\n")
            stream.seek(0)
            git = self.git.with_overrides("fastimport.unpackLimit=0")
            return git.get_output("fast-import", "--quiet", "--force", "--depth=0", stdin=stream)

    def list_changes(self, old_commit: str, new_commit: str, *options: str) -> list[FileChange]:
        if old_commit == new_commit:
            return []
        arguments = ("diff-tree", "-r", "-z", "--no-rename-empty", *options, old_commit, new_commit)
        fields, changes = iter(self.git.get_null_separated_fields(*arguments)), []
        for record in fields:
            old_mode, new_mode, old_id, new_id, status = record[1:].split(" ")
            old_path = next(fields)
            path = next(fields) if status.startswith("R") else old_path
            changes.append(FileChange(old_path, path, TreeEntry(old_mode, old_id), TreeEntry(new_mode, new_id)))
        return changes

    def diff_blobs(self, pairs: Sequence[tuple[TreeEntry | BlobContent, TreeEntry | BlobContent]]) -> list[bytes]:
        """Return the hunks of each pair of old and new text."""
        # Indexes replace the paths: they need no unquoting, and no attribute or rename detection applies to them.
        commits = [self.create_commit(None, _name_by_index([pair[side] for pair in pairs])) for side in (0, 1)]
        output = self.git.get_bytes("diff-tree", "-p", "-r", "--text", "--no-renames", "--no-prefix", *commits)
        hunks = [b""] * len(pairs)
        for patch in _PATCH_HEADER.split(output)[1:]:
            if first_hunk := _HUNK_HEADER.search(patch):
                hunks[int(patch[: patch.index(b" ")].replace(b"/", b""))] = patch[first_hunk.start() :]
        return hunks

    def list_entries(self, commit: str, *paths: str) -> dict[str, TreeEntry]:
        fields = self.git.get_null_separated_fields("ls-tree", "-r", "-z", commit, "--", *paths)
        records = (record.split("\t", 1) for record in fields)
        return {path: TreeEntry(header[:6], header.rpartition(" ")[2]) for header, path in records}

    def read_attribute(self, name: str, commit: str, paths: Collection[str]) -> dict[str, str]:
        """Return the attribute `name` of `paths`, as `git check-attr` prints it, by the rules in `commit` alone."""
        directories = {parent for path in paths for parent in _list_parent_prefixes(path)}
        candidates = [f"{directory}.gitattributes" for directory in directories]
        entries = self.list_entries(commit, *(candidates if len(candidates) <= _MAX_PATHSPEC_COUNT else ()))
        if not (attribute_files := {path: entries[path] for path in candidates if path in entries}):
            return {}
        with tempfile.TemporaryDirectory(dir=self.path) as temporary_directory:
            git = self.git.with_overrides(GIT_INDEX_FILE=f"{temporary_directory}/index")
            _fill_index(git, attribute_files)
            arguments = ("check-attr", "--cached", "-z", "--stdin", name)
            fields = git.get_null_separated_fields(*arguments, stdin=join_null_terminated(paths))
        return dict(zip(fields[::3], fields[2::3], strict=True))

    def get_blob_sizes(self, blob_ids: Collection[str]) -> dict[str, int]:
        """Return the size of each blob that exists."""
        output = self.git.get_output("cat-file", "--buffer", "--batch-check=%(objectsize)", stdin=_join_lines(blob_ids))
        sizes = zip(blob_ids, output.splitlines(), strict=True)
        return {blob_id: int(size) for blob_id, size in sizes if size.isdigit()}

    def read_blobs(self, blob_ids: Collection[str], max_bytes: int) -> dict[str, bytes]:
        """Return the content of each blob of at most `max_bytes`. Raises GitError if a blob does not exist."""
        sizes = self.get_blob_sizes(blob_ids)
        if missing_ids := set(blob_ids) - sizes.keys():
            raise GitError(f"The repository does not have the blob {min(missing_ids)}.")
        sizes = {blob_id: size for blob_id, size in sizes.items() if size <= max_bytes}
        output = self.git.get_bytes("cat-file", "--buffer", "--batch=", stdin=_join_lines(sizes))
        contents, offset = {}, 0
        for blob_id, size in sizes.items():  # each record is an empty header line, the content and a newline
            contents[blob_id] = output[offset + 1 : offset + 1 + size]
            offset += size + 2
        return contents

    def check_out_entries(self, entries: Mapping[str, TreeEntry], directory: Path, search_pattern: str) -> list[str]:
        """Write `entries` unconverted into `directory`. Return the regular files that match `search_pattern`."""
        (self.path / "info").mkdir(exist_ok=True)
        (self.path / "info/attributes").write_text("* -text !eol !ident !filter !working-tree-encoding\n")
        worker_count = max((os.process_cpu_count() or 1) - 1, 1)  # the search takes one core
        with tempfile.TemporaryDirectory(dir=self.path) as temporary_directory, ThreadPoolExecutor(1) as pool:
            git = Git(directory, self.git.env, self.git.config).with_overrides(
                f"checkout.workers={worker_count}",
                GIT_WORK_TREE=str(directory),
                GIT_INDEX_FILE=f"{temporary_directory}/index",
            )
            _fill_index(git, entries)
            matches = pool.submit(copy_context().run, _search_index, git, search_pattern)
            git.run_process("checkout-index", "--all", "--force")
            return matches.result()


def _list_parent_prefixes(path: str) -> list[str]:
    """For `a/b/c`, return the empty string, `a/` and `a/b/`."""
    return ["", *(path[: match.end()] for match in re.finditer("/", path))]


def _fill_index(git: Git, entries: Mapping[str, TreeEntry]) -> None:
    records = (f"{entry.mode} {entry.id}\t{path}" for path, entry in entries.items())
    git.run_process("update-index", "-z", "--index-info", stdin=join_null_terminated(records))


def _search_index(git: Git, pattern: str) -> list[str]:
    arguments = ("--cached", "--text", "--files-with-matches", "-z", "--threads=1", "-e", pattern)
    try:
        return git.get_null_separated_fields("grep", "--perl-regexp", *arguments)
    except GitError:  # PCRE is several times faster, but git can be built without it
        return git.get_null_separated_fields("grep", "--extended-regexp", *arguments)


def _format_edit(quoted_path: bytes, edit: TreeEntry | BlobContent) -> bytes:
    if edit.mode == ABSENT_MODE:
        return b"D %s\n" % quoted_path
    if isinstance(edit, TreeEntry):
        return b"M %s %s %s\n" % (edit.mode.encode(), edit.id.encode(), quoted_path)
    return b"M %s inline %s\ndata %d\n%s\n" % (edit.mode.encode(), quoted_path, len(edit.content), edit.content)


def _name_by_index(blobs: Sequence[TreeEntry | BlobContent]) -> list[tuple[str, TreeEntry | BlobContent]]:
    # 100 entries per directory, because fast-import searches a directory linearly for each edit.
    return [
        (f"{index // 100}/{index % 100:02}", blob._replace(mode=FILE_MODE))
        for index, blob in enumerate(blobs)
        if blob.mode != ABSENT_MODE
    ]


def _join_lines(lines: Iterable[str]) -> bytes:
    return "".join([f"{line}\n" for line in lines]).encode()


def _quote_path(path: str) -> bytes:
    return b'"%s"' % _ESCAPED_CHARACTER.sub(lambda match: b"\\%03o" % match[0][0], os.fsencode(path))

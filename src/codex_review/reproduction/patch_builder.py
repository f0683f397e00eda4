"""Merges the edits and tests of several contracts, each written for the reviewed content, into one diff."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from codex_review.debate.reply import Edit, ReproductionFile
from codex_review.reproduction.binary_patch import format_binary_patch, requires_binary_patch
from codex_review.reproduction.edits import (
    ChangedFile,
    EditError,
    apply_edits,
    apply_test_files,
    is_path_collision,
    list_redacted_lines,
    normalize_path,
    split_lines,
)
from codex_review.reproduction.unified_diff import Replacement, compute_replacements, format_file_diff
from codex_review.workspace.reviewed_content import ReviewedContent


class _Change(NamedTuple):
    """One contract's version of a file. Its diff is stored, because every later contract is compared with it."""

    contract_id: str
    file: ChangedFile
    replacements: list[Replacement]


class PatchBuilder:
    """Each `add_` method adds all of its files, or raises EditError and adds none."""

    def __init__(self, content: ReviewedContent) -> None:
        self._content = content
        self._changes: dict[str, list[_Change]] = {}

    def add_edits(self, contract_id: str, edits: Sequence[Edit]) -> None:
        self._add_files(contract_id, apply_edits(self._content, edits))

    def add_test_files(self, contract_id: str, test_files: Sequence[ReproductionFile]) -> None:
        """Skip the files that the reviewed content already has, as it can in a recheck."""
        missing_files = [
            file for file in test_files if self._content.read_file(normalize_path(file.path)) != file.content.encode()
        ]
        files = apply_test_files(self._content, missing_files)
        for file in files:
            if file.old_content is not None and (
                list_redacted_lines(file.old_content) != list_redacted_lines(file.new_content)
            ):
                raise EditError(f"It changes a line of {file.path} that has a redaction placeholder.")
        self._add_files(contract_id, files)

    def format_patch(self) -> bytes:
        return b"".join(map(self._format_file, self._merge_files()))

    def list_binary_paths(self) -> list[str]:
        """Return the paths that `format_patch` encodes as a binary delta."""
        return [file.path for file in self._merge_files() if requires_binary_patch(file)]

    def _add_files(self, contract_id: str, files: Sequence[ChangedFile]) -> None:
        earlier_changes = [change for changes in self._changes.values() for change in changes]
        changes = [_Change(contract_id, file, compute_replacements(file)) for file in files]
        for change, other_change in product(changes, earlier_changes):
            if _is_conflict(change, other_change):
                raise EditError(f"Conflict with {other_change.contract_id} in {change.file.path}.")
        for change in changes:
            self._changes.setdefault(change.file.path, []).append(change)

    def _merge_files(self) -> Iterator[ChangedFile]:
        """Equal replacements are applied once. Insertions at the same index keep the order of their contracts."""
        for path, changes in sorted(self._changes.items()):
            old_content = changes[0].file.old_content
            lines = split_lines(old_content or b"")
            replacements = dict.fromkeys(item for change in changes for item in change.replacements)
            for start, end, new_lines in reversed(sorted(replacements, key=lambda item: (item.start, item.end))):  # noqa: C413
                lines[start:end] = new_lines
            yield ChangedFile(path, old_content, b"".join(lines))

    def _format_file(self, file: ChangedFile) -> bytes:
        if not requires_binary_patch(file):
            return format_file_diff(file)
        unredacted_content = self._content.read_unredacted_file(file.path) or b""
        return format_binary_patch(file, unredacted_content, self._content.get_object_format())


def _is_conflict(change: _Change, other_change: _Change) -> bool:
    file, other_file = change.file, other_change.file
    if file.path != other_file.path:
        return None in (file.old_content, other_file.old_content) and is_path_collision(file.path, other_file.path)
    if file.old_content is None:
        return file.new_content != other_file.new_content
    pairs = product(change.replacements, other_change.replacements)
    return any(first != second and _is_overlap(first, second) for first, second in pairs)


def _is_overlap(first: Replacement, second: Replacement) -> bool:
    """Adjacent replacements overlap only if one ends without a newline, because their lines would be joined."""
    if first.end == second.end and any(item.lines and not item.lines[-1].endswith(b"\n") for item in (first, second)):
        return True
    return first.start < second.end and second.start < first.end

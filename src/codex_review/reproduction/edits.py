"""Applies edits and test files to the reviewed content, in memory. Paths are relative to the project root."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import PurePosixPath

from codex_review.debate.reply import Edit, ReproductionFile
from codex_review.filesystem import is_binary
from codex_review.redaction import PLACEHOLDER_PATTERN
from codex_review.reproduction.file_roles import is_test_path
from codex_review.workspace.reviewed_content import ReviewedContent

_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 1000
# A placeholder in a file always names the kind of secret, so a bare "[redacted]" is the project's own text.
_PLACEHOLDER = re.compile(rb"(?!\[redacted\])" + PLACEHOLDER_PATTERN.encode())
_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_ANY_LINE_ENDING = rb"(?:\r\n|(?<!\r)\n)"


class EditError(Exception):
    """An edit or a test file cannot be applied. The message is one sentence that names the path and the cause."""


@dataclass(frozen=True)
class ChangedFile:
    path: str
    old_content: bytes | None
    """The reviewed content, redacted. None for a new file."""
    new_content: bytes


def apply_edits(content: ReviewedContent, edits: Iterable[Edit]) -> list[ChangedFile]:
    """Apply each of `edits` to the result of the previous ones, and return the files that differ. Raises EditError."""
    files: dict[str, ChangedFile] = {}
    for edit in edits:
        path = normalize_path(edit.path)
        old_content = files[path].old_content if path in files else _read_target(content, path, files)
        current_content = files[path].new_content if path in files else old_content
        files[path] = ChangedFile(path, old_content, _apply_edit(path, current_content, edit))
    return [file for file in files.values() if file.new_content != file.old_content]


def apply_test_files(content: ReviewedContent, test_files: Iterable[ReproductionFile]) -> list[ChangedFile]:
    """Return the files that a reproduction adds or replaces. Raises EditError if it would replace non-test source."""
    files: dict[str, ChangedFile] = {}
    for test_file in test_files:
        path = normalize_path(test_file.path)
        if path in files:
            raise EditError(f"`files` contains {path} twice.")
        old_content = _read_target(content, path, files)
        # Even an identical copy of a source file would undo the user's fix when a recheck runs the stored test.
        if old_content is not None and not is_test_path(path):
            raise EditError(f"{path} exists and is not a test file, so a reproduction may not replace it.")
        new_content = _encode_text(test_file.content, _detect_line_ending(old_content or b"", 0))
        files[path] = ChangedFile(path, old_content, new_content)
    return list(files.values())


def normalize_path(path: str) -> str:
    """Return `path` without `.` components. Raises EditError unless it can name a file in the project."""
    pure_path = PurePosixPath(path)
    if pure_path.is_absolute():
        raise EditError(f"The path {path!r} is absolute. It must be relative to the project root.")
    if ".." in pure_path.parts:
        raise EditError(f"The path {path!r} contains `..`.")
    if any(name.rstrip(". ").lower() in (".git", "git~1") for name in re.split(r"[/\\]", path)):
        raise EditError(f"The path {path!r} is in a git directory.")
    if not pure_path.parts or path.endswith("/") or re.search(r"[\x00-\x1f]", path):
        raise EditError(f"The path {path!r} is not a valid file name.")
    encoded_path = os.fsencode(path)
    if len(encoded_path) > _MAX_PATH_BYTES or max(map(len, encoded_path.split(b"/"))) > _MAX_NAME_BYTES:
        raise EditError(f"The path that starts with {path[:60]!r} is too long.")
    return pure_path.as_posix()


def is_path_collision(path: str, other_path: str) -> bool:
    """Return whether one path is, or is inside, the other on a case-insensitive file system."""
    prefix, other_prefix = f"{path.casefold()}/", f"{other_path.casefold()}/"
    return prefix.startswith(other_prefix) or other_prefix.startswith(prefix)


def split_lines(content: bytes) -> list[bytes]:
    """Split as git does: only after a line feed, which each line keeps."""
    return _LINE.findall(content)


def has_placeholder(content: bytes) -> bool:
    return _PLACEHOLDER.search(content) is not None


def list_redacted_lines(content: bytes) -> list[bytes]:
    return list(filter(has_placeholder, split_lines(content))) if has_placeholder(content) else []


def _read_target(content: ReviewedContent, path: str, other_paths: Iterable[str]) -> bytes | None:
    """Return the content of `path`, or None if it can be created beside `other_paths`. Raises EditError otherwise."""
    if content.is_hidden(path):
        raise EditError(f"{path} is hidden, since it is secret-like, encrypted or ignored.")
    for prefix in map(str, (path, *PurePosixPath(path).parents)):
        if content.is_symlink(prefix):
            raise EditError(f"{path} is a symbolic link or passes through one: {prefix}.")
    if path in content.paths:
        if (file_content := content.read_file(path)) is None or is_binary(file_content):
            raise EditError(f"{path} is binary or too large.")
        return file_content
    if content.is_ignored(path):
        raise EditError(f"{path} is ignored by git, so it is not part of the reviewed content.")
    for existing_path in (*content.paths, *other_paths):
        if is_path_collision(path, existing_path):
            raise EditError(f"{path} cannot be a file, because it collides with {existing_path}.")
    return None


def _apply_edit(path: str, content: bytes | None, edit: Edit) -> bytes:
    placeholder_error = EditError(f"The edit of {path} touches a line with a redaction placeholder.")
    if has_placeholder(edit.new.encode()):
        raise placeholder_error
    if edit.old is None:
        if content is not None:
            raise EditError(f"`old` is null, which creates a file, but {path} already exists.")
        return edit.new.encode()
    if content is None:
        raise EditError(f"{path} does not exist. To create it, set `old` to null.")
    if not edit.new.isascii() and content.decode(errors="replace").encode() != content:
        raise EditError(f"{path} is not UTF-8, so `new` may contain only ASCII characters.")
    start, end = _find_unique_match(path, content, edit.old)
    new_content = content[:start] + _encode_text(edit.new, _detect_line_ending(content, start)) + content[end:]
    if list_redacted_lines(new_content) != list_redacted_lines(content):
        raise placeholder_error
    return new_content


def _find_unique_match(path: str, content: bytes, old: str) -> tuple[int, int]:
    """Return the offsets of `old` in `content`. A line feed in `old` also matches CRLF."""
    if not old and content:
        raise EditError(f"`old` is empty in an edit of {path}.")
    pattern = re.compile(_ANY_LINE_ENDING.join(map(re.escape, _encode_text(old, b"\n").split(b"\n"))))
    if not (match := pattern.search(content)):
        raise EditError(f"`old` does not occur in {path}.")
    if content and pattern.search(content, match.start() + 1):
        raise EditError(f"`old` occurs more than once in {path}.")
    return match.span()


def _detect_line_ending(content: bytes, offset: int) -> bytes:
    """Return the line ending of the line at `offset` or, if that has none, of the previous line."""
    index = content.find(b"\n", offset)
    end = (index if index >= 0 else content.rfind(b"\n")) + 1
    return b"\r\n" if content.endswith(b"\r\n", 0, end) else b"\n"


def _encode_text(text: str, line_ending: bytes) -> bytes:
    return text.encode().replace(b"\r\n", b"\n").replace(b"\n", line_ending)

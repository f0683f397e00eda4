"""Reads the files of a stored review for display: redacted, without control characters, one file at a time."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from codex_review.debate.scope import Citation, Scope
from codex_review.errors import InvalidInputError
from codex_review.filesystem import MAX_FILE_BYTES, decode_text, is_binary
from codex_review.git.command import GitError
from codex_review.git.diff import DiffLine, FileDiff
from codex_review.git.object_store import ObjectStore
from codex_review.redaction import redact_secrets, sanitize_text
from codex_review.text import replace_control_characters
from codex_review.workspace.hidden_files import HiddenFiles
from codex_review.workspace.input_files import InputFiles
from codex_review.workspace.manifest import MANIFEST_FORMAT, ReviewManifest, load_manifest

_EXCERPTS_NOTE = "Only the cited excerpts are available: the reviewed content is not stored with this journal."
_HIDDEN_NOTE = "This file is hidden, since it is secret-like, encrypted or ignored."
_OMITTED_HEADERS = ("diff --git ", "--- ", "+++ ", "index ")
_CHANGE_LABELS = {"rename from ": "renamed", "deleted file ": "deleted", "new file ": "added", "old mode ": "mode"}
"""Maps the prefix of a diff header line to its label."""
_LINE_SEPARATOR_PATTERN = re.compile("[\u2028\u2029]")


@dataclass(frozen=True, eq=False)
class FileContent:
    lines: Sequence[DiffLine] = ()
    """The old and the new version, interleaved. The numbers have gaps if only hunks or excerpts are available."""
    notes: Sequence[str] = ()
    is_excerpt: bool = False


class StoredChange:
    def __init__(self, review_directory: Path | None, scope: Scope) -> None:
        """`review_directory` is None for an exported journal."""
        self._scope = scope
        self._directory = review_directory or Path()
        self._manifest: ReviewManifest | None = None
        if review_directory:
            with suppress(InvalidInputError):
                self._manifest = load_manifest(review_directory)
        manifest = self._manifest
        self._hidden_files = HiddenFiles(Path(manifest.root), manifest.exposed_paths) if manifest else None
        if manifest and self._hidden_files:
            self._hidden_files.add_paths(manifest.hidden_paths)
        self._stored_paths = {
            replace_control_characters(path): (index, path)
            for index, path in enumerate(manifest.files if manifest else ())
        }
        self._line_counts: dict[str, tuple[int, int]] = {}

    def count_changed_lines(self, path: str) -> tuple[int, int]:
        """Return the number of added lines and of removed lines."""
        if path not in self._line_counts:
            hunks = self._read_diff_text(path).partition("\n@@")[2]
            self._line_counts[path] = hunks.count("\n+"), hunks.count("\n-")
        return self._line_counts[path]

    def get_change_label(self, path: str) -> str:
        """Return a one-word description of a change that has no changed lines to count, or an empty string."""
        if self._is_hidden(path):
            return "hidden"
        if path in self._scope.excluded_files:
            return "excluded"
        if path not in self._stored_paths:
            return "unchanged" if self._manifest and path else ""
        header = self._read_diff_text(path).partition("\n@@")[0]
        return next((label for prefix, label in _CHANGE_LABELS.items() if f"\n{prefix}" in header), "")

    def has_diff_match(self, path: str, pattern: re.Pattern[str]) -> bool:
        """Return whether the diff of `path` may match `pattern`, without running git. True if there is no diff."""
        text = self._read_diff_text(path)
        return not text or bool(pattern.search(text.expandtabs(4)) or pattern.search(redact_secrets(text)))

    def read_content(self, path: str, citations: Iterable[Citation] = ()) -> FileContent:
        """Return the file at `path`, or the excerpts in `citations` if it is not stored."""
        if self._is_hidden(path):
            return FileContent(notes=[_HIDDEN_NOTE])
        if reason := self._scope.excluded_files.get(path):
            return FileContent(notes=[f"Not reviewed: {reason}."])
        if not self._manifest:
            return _merge_excerpts(citations, _EXCERPTS_NOTE)
        diff = FileDiff.parse_text(self._read_diff_text(path))
        notes = [sanitize_text(line) for line in diff.header_lines if not line.startswith(_OMITTED_HEADERS)]
        if any(note.startswith("rename from ") and self._is_hidden(note.split(" ", 2)[2]) for note in notes):
            return FileContent(notes=[_HIDDEN_NOTE])
        is_diff_redacted = self._manifest.format_version >= MANIFEST_FORMAT
        is_deleted = any(note.startswith("deleted file") for note in notes)
        content = b"" if is_deleted else self._read_blob(self._manifest, path)
        if content is None:
            if diff.lines and is_diff_redacted:
                notes.append("Only the hunks are available: the repository no longer has this file's objects.")
                return FileContent(_sanitize_lines(diff.lines), notes)
            is_in_scope = path in self._stored_paths
            return _merge_excerpts(citations, _EXCERPTS_NOTE if is_in_scope else "The review did not store this file.")
        if is_binary(content):
            return FileContent(notes=[*notes, "This file is binary."])
        text = decode_text(content)
        if is_diff_redacted:
            lines = _add_context(diff.lines, redact_secrets(text))
        else:
            lines = _redact_lines(_add_context(diff.lines, text))
        return FileContent(_sanitize_lines(lines), notes)

    def _is_hidden(self, path: str) -> bool:
        if (hidden_files := self._hidden_files) is None:
            return path in self._scope.hidden_files
        return path in hidden_files or path in self._scope.hidden_files

    def _read_diff_text(self, path: str) -> str:
        if path not in self._stored_paths or self._is_hidden(path):
            return ""
        return InputFiles(self._directory).read_diff(*self._stored_paths[path])

    def _read_blob(self, manifest: ReviewManifest, path: str) -> bytes | None:
        store = ObjectStore(self._directory)
        with suppress(GitError, OSError):
            if path in self._stored_paths:  # a file in scope is within the size limit, so one git process suffices
                object_name = f"{manifest.reviewed_commit}:{self._stored_paths[path][1]}"
                return store.git.get_bytes("cat-file", "blob", object_name)
            if entry := store.list_entries(manifest.reviewed_commit, path).get(path):
                return store.read_blobs([entry.id], MAX_FILE_BYTES).get(entry.id)
        return None


def _add_context(diff_lines: Sequence[DiffLine], new_text: str) -> list[DiffLine]:
    """Return `diff_lines` with the other lines of `new_text` inserted as context."""
    texts = new_text.removesuffix("\n").split("\n") if new_text else []
    lines: list[DiffLine] = []
    old_number = new_number = 1

    def append_context(end_number: int) -> None:
        for offset, text in enumerate(texts[new_number - 1 : end_number - 1]):
            lines.append(DiffLine(" ", text, old_number + offset, new_number + offset))

    for line in diff_lines:
        append_context(line.new_position)
        lines.append(line)
        old_number, new_number = line.old_position + (line.sign != "+"), line.new_position + (line.sign != "-")
    append_context(len(texts) + 1)
    return lines


def _redact_lines(lines: list[DiffLine]) -> list[DiffLine]:
    """Redact each version as a whole, because a hunk can lie inside a private key."""
    texts: dict[int, str] = {}
    for other_sign in "+-":
        indexes = [index for index, line in enumerate(lines) if line.sign != other_sign]
        redacted_text = redact_secrets("\n".join(lines[index].text for index in indexes))
        texts.update(zip(indexes, redacted_text.split("\n"), strict=False))
    return [line._replace(text=texts[index]) for index, line in enumerate(lines)]


def _sanitize_lines(lines: Iterable[DiffLine]) -> list[DiffLine]:
    return [line if line.text.isprintable() else line._replace(text=_sanitize_line(line.text)) for line in lines]


def _sanitize_line(text: str) -> str:
    return replace_control_characters(_LINE_SEPARATOR_PATTERN.sub("\ufffd", text.removesuffix("\r"))).expandtabs(4)


def _merge_excerpts(citations: Iterable[Citation], note: str) -> FileContent:
    lines: dict[tuple[int, int, int], DiffLine] = {}
    for citation in citations:
        for number, text in enumerate(redact_secrets(citation.code).splitlines(), citation.first_line):
            lines.setdefault((number, 1, 0), DiffLine(" ", text, 0, number))
        for line in FileDiff.parse_text(redact_secrets(citation.diff)).lines:
            lines[(line.new_position, 0, line.old_position) if line.sign == "-" else (line.new_position, 1, 0)] = line
    return FileContent(_sanitize_lines(lines[key] for key in sorted(lines)), [note], is_excerpt=True)

"""Verifies the path, the line and the quote of a finding against the snapshot."""

import threading
from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from codex_review.debate.scope import Citation
from codex_review.errors import InvalidInputError
from codex_review.git.diff import FileDiff
from codex_review.redaction import sanitize_text
from codex_review.text import format_count, format_truncated_list, replace_control_characters
from codex_review.workspace.excerpts import find_nearest_diff_index, format_code_excerpt, format_diff_excerpt
from codex_review.workspace.path_candidates import PathIndex, make_root_relative, parse_cited_path
from codex_review.workspace.quote_search import SourceText, build_quote_variants

MAX_PATH_LENGTH = 4096
MAX_NAME_BYTES = 255
BINARY_SAMPLE_BYTES = 8000
MAX_LINE_QUOTE_LENGTH = 500
CHANGED_NOTE = "the quoted code has changed since"
UNAVAILABLE_NOTE = "the code as the earlier review saw it"
ABRIDGED_NOTE = "the quote is abridged or annotated"
REMOVED_NOTE = "the quote is of a removed line"


class CitationSource(Protocol):
    """The reviewed content. All paths are relative to the root."""

    @property
    def paths(self) -> Collection[str]:
        """Every file in the snapshot. It is not accessed for an exact path that contains its quote."""

    @property
    def scope_paths(self) -> Collection[str]:
        """The files under review, including deleted files."""

    def is_hidden(self, path: str) -> bool: ...

    def read_file(self, path: str) -> bytes | None:
        """Return the redacted content, or None if `path` is not a readable regular file."""

    def read_diff(self, path: str) -> str:
        """Return the redacted diff of `path`, or an empty string."""


class _QuoteMatch(NamedTuple):
    line_number: int
    is_abridged: bool
    removed_index: int | None = None
    """The index in the diff's lines, if the quote is only in the content before the change."""


class _CitedFile:
    def __init__(self, path: str, content: bytes | None, diff_text: str) -> None:
        self.path, self.diff = path, FileDiff.parse_text(diff_text)
        self.exists = content is not None or bool(diff_text)
        self.lines: list[str] = []
        if content is not None and b"\0" not in content[:BINARY_SAMPLE_BYTES]:
            self.lines = content.decode("utf-8-sig", "replace").removesuffix("\n").split("\n")
        self._extension = Path(path).suffix.lower()
        self._new_text = SourceText(self._extension, self.lines)
        self._old_text = SourceText(
            self._extension, [self.diff.lines[index].text for index in self.diff.old_line_indexes]
        )

    def find_quote(self, quote: str, line_number: int) -> _QuoteMatch | None:
        lines, old_indexes = self.diff.lines, self.diff.old_line_indexes
        cited_old_index = bisect_left(old_indexes, line_number, key=lambda index: lines[index].old_position)
        for variant in build_quote_variants(self._extension, quote):
            if (index := self._new_text.find_quote(variant, line_number - 1)) is not None:
                return _QuoteMatch(index + 1, variant.is_abridged)
            if (index := self._old_text.find_quote(variant, cited_old_index)) is not None:
                line = lines[old_indexes[index]]
                number = min(line.new_position, len(self.lines)) if self.lines else line.old_position
                return _QuoteMatch(number, variant.is_abridged, old_indexes[index])
        return None

    def has_quote_at(self, quote: str, line_number: int) -> bool:
        variants = build_quote_variants(self._extension, quote)
        return any(self._new_text.find_quote(variant, line_number - 1) == line_number - 1 for variant in variants)

    def create_citation(
        self, line_number: int, is_verified: bool, note: str, diff_index: int | None = None
    ) -> Citation:
        first_line, code = format_code_excerpt(self.lines, line_number) if self.lines else (1, "")
        if diff_index is None:
            diff_index = find_nearest_diff_index(self.diff, line_number)
        return Citation(
            state="verified" if is_verified else "unverified",
            path=replace_control_characters(self.path),
            line=line_number,
            note=note,
            first_line=first_line,
            code=code,
            diff="" if diff_index is None else format_diff_excerpt(self.diff, diff_index),
        )


class CitationChecker:
    """Thread-safe. An absolute path under one of `roots` is made relative. `working_directory` is root-relative."""

    def __init__(self, source: CitationSource, roots: Sequence[Path], working_directory: str) -> None:
        self._source, self._roots, self._working_directory = source, roots, working_directory
        self._load_file = lru_cache(maxsize=64)(self._read_file)
        self._lock = threading.Lock()

    def check_citation(self, path: str | None, line: int | None, quote: str | None) -> Citation:
        if not path or not path.strip():
            return Citation()
        if len(path) > MAX_PATH_LENGTH:
            return _create_unverified(path[:MAX_PATH_LENGTH], line, "the path is too long")
        spellings, suffix_line = parse_cited_path(replace_control_characters(path))
        with self._lock:
            return self._check_spellings(spellings, suffix_line if line is None else line, quote or "")

    def cite_line(self, path: str, line: int, is_removed_line: bool) -> tuple[Citation, str]:
        """Return the citation and the text of `line` in the root-relative `path`, with no search or correction.

        `line` is a number from before the change if `is_removed_line` is true or the file has no lines after it.
        Raises InvalidInputError if the reviewed content has no such line.
        """
        with self._lock:
            file = self._load_file(self._scope_paths.get(path, path))
        if not file.exists:
            cause = "is hidden from the agents" if self._source.is_hidden(path) else "is not in the reviewed content"
            raise InvalidInputError(f"the file {cause}")
        if not (file.lines or file.diff.old_line_indexes):
            raise InvalidInputError("the file has no text lines")
        if file.lines and not is_removed_line:
            if not 1 <= line <= len(file.lines):
                raise InvalidInputError(f"the reviewed file has {format_count(len(file.lines), 'line')}")
            citation, text = file.create_citation(line, True, ""), file.lines[line - 1]
        else:
            lines = file.diff.lines
            index = next((index for index in file.diff.old_line_indexes if lines[index].old_position == line), None)
            if index is None:
                raise InvalidInputError("the change removes no such line")
            number = min(lines[index].new_position, len(file.lines)) if file.lines else line
            citation, text = file.create_citation(number, True, REMOVED_NOTE, index), lines[index].text
        return citation, sanitize_text(text).strip()[:MAX_LINE_QUOTE_LENGTH]

    def follow_citation(self, previous: Citation, quote: str | None, new_path: str, diff_text: str) -> Citation:
        """Map `previous` through `diff_text`, the diff since its review. `new_path` is its path after any rename.

        A verified citation stays verified, and never moves to another occurrence of `quote`.
        """
        if previous.path is None:
            return previous
        if previous.line is None:
            return self.check_citation(new_path, None, quote)
        diff = FileDiff.parse_text(diff_text)
        with self._lock:
            file = self._load_file(self._scope_paths.get(new_path, new_path))
            if previous.state == "verified":
                return _follow_verified(previous, previous.line, quote or "", file, diff)
        return self.check_citation(new_path, diff.map_line_or_replacement(previous.line), quote)

    @cached_property
    def _scope_paths(self) -> dict[str, str]:
        """The exact names, keyed by the sanitized names that agents and citations have."""
        return {replace_control_characters(path): path for path in self._source.scope_paths}

    @cached_property
    def _path_index(self) -> PathIndex:
        return PathIndex({*self._source.paths, *self._source.scope_paths})

    def _read_file(self, path: str) -> _CitedFile:
        names = path.lower().split("/")
        is_invalid = any(
            name in ("", "..", ".git") or len(name.encode(errors="replace")) > MAX_NAME_BYTES for name in names
        )
        if is_invalid or self._source.is_hidden(path):
            return _CitedFile(path, None, "")
        return _CitedFile(path, self._source.read_file(path), self._source.read_diff(path))

    def _check_spellings(self, spellings: list[str], line: int | None, quote: str) -> Citation:
        # A diff prefixes paths with a/ or b/, and models prepend the name of the root directory.
        prefixes = {"a", "b", *(root.name for root in self._roots if root.name)}
        prefix, _, remainder = spellings[-1].partition("/")
        all_spellings = [*spellings, remainder] if prefix in prefixes and remainder else spellings
        exact_paths = [path for spelling in all_spellings for path in self._get_exact_paths(spelling)]

        fallback: Citation | None = None
        for path in dict.fromkeys(exact_paths):
            if self._source.is_hidden(path):
                return fallback or _create_unverified(path, line, "the file is hidden")
            if self._load_file(path).exists:
                citation = _check_quote(self._load_file(path), line, quote)
                if citation.state == "verified":
                    return citation
                fallback = fallback or citation

        is_outside = not exact_paths
        # An absolute path under a root is complete, so only its case can be incorrect.
        is_complete = spellings[-1].startswith("/") and not is_outside
        for paths, is_speculative in self._find_candidates(exact_paths if is_complete else all_spellings, is_complete):
            if matching_paths := self._select_by_quote(paths, line, quote):
                citation = self._check_candidates(matching_paths, spellings[-1], line, quote)
                return citation if citation.state == "verified" else fallback or citation
            if paths and not (fallback or is_speculative or is_outside):
                paths = [path for path in paths if replace_control_characters(path) in self._scope_paths] or paths
                fallback = self._check_candidates(paths, spellings[-1], line, quote)
        if is_outside:
            return _create_unverified(spellings[0], line, "the path is outside the reviewed directory")
        return fallback or _check_quote(self._load_file(exact_paths[0]), line, quote)

    def _get_exact_paths(self, spelling: str) -> list[str]:
        paths = make_root_relative(spelling, self._roots, self._working_directory)
        paths.sort(key=lambda path: path not in self._scope_paths)
        return [self._scope_paths.get(path, path) for path in paths]

    def _find_candidates(self, spellings: list[str], is_complete: bool) -> Iterator[tuple[list[str], bool]]:
        """Yield groups of paths, the most literal first, and whether a group counts only if it contains the quote."""
        for ignore_case in (False, True):
            for spelling in spellings:
                paths = self._path_index.find_by_suffix(spelling, ignore_case)
                yield [path for path in paths if not is_complete or path.count("/") == spelling.count("/")], False
        for spelling in () if is_complete else spellings:
            yield from ((paths, True) for paths in self._path_index.find_by_module_name(spelling))

    def _select_by_quote(self, paths: list[str], line: int | None, quote: str) -> list[str]:
        """Return the best `paths` that contain `quote`: a literal match is preferred, and then a file in scope."""
        if not quote.strip():
            return []
        scope_paths = [path for path in paths if replace_control_characters(path) in self._scope_paths]
        other_paths = [path for path in paths if replace_control_characters(path) not in self._scope_paths]
        abridged_paths: list[str] = []
        for group in (scope_paths, other_paths):
            matches = {path: match for path in group if (match := self._load_file(path).find_quote(quote, line or 1))}
            if literal_paths := [path for path, match in matches.items() if not match.is_abridged]:
                return literal_paths
            abridged_paths = abridged_paths or list(matches)
        return abridged_paths

    def _check_candidates(self, paths: list[str], cited_path: str, line: int | None, quote: str) -> Citation:
        if len(paths) == 1:
            return _check_quote(self._load_file(paths[0]), line, quote)
        return _create_unverified(
            cited_path, line, f"the path is ambiguous: it matches {format_truncated_list(paths, 3)}"
        )


def _create_unverified(path: str, line: int | None, note: str) -> Citation:
    return Citation(state="unverified", path=sanitize_text(path), line=line, note=sanitize_text(note))


def _check_quote(file: _CitedFile, line: int | None, quote: str) -> Citation:
    if match := file.find_quote(quote, line or 1):
        notes = [ABRIDGED_NOTE] if match.is_abridged else []
        if match.removed_index is not None:
            notes.append(f"{REMOVED_NOTE}, formerly {file.diff.lines[match.removed_index].old_position}")
        elif line not in (None, match.line_number):
            notes.append(f"the line was corrected from {line}")
        return file.create_citation(match.line_number, True, "; ".join(notes), match.removed_index)
    if not file.lines:
        return _create_unverified(
            file.path, line, "the reviewed content has no such text file, or it is too large to check"
        )
    note = "the quote is not in the file" if quote.strip() else "no quote was given"
    if line is None:
        return _create_unverified(file.path, line, note)
    if not 1 <= line <= len(file.lines):
        return _create_unverified(file.path, line, f"{note}, and the file ends at line {len(file.lines)}")
    return file.create_citation(line, False, note)


def _follow_verified(previous: Citation, old_number: int, quote: str, file: _CitedFile, diff: FileDiff) -> Citation:
    if not file.lines:
        return previous.model_copy(update={"note": UNAVAILABLE_NOTE})
    line_number = diff.map_line_or_replacement(old_number)
    if diff.map_line(old_number) is None:
        note = CHANGED_NOTE
    elif file.has_quote_at(quote, line_number):
        note = CHANGED_NOTE if previous.note == CHANGED_NOTE else ""
    else:
        # The cited line is intact, so the change is in another line of the quote, or predates this diff.
        changed_numbers = [line.new_position for line in diff.lines if line.sign != " "]
        nearest_number = min(changed_numbers, key=lambda number: abs(number - line_number), default=None)
        if nearest_number is not None and abs(nearest_number - line_number) <= quote.strip().count("\n"):
            line_number, note = nearest_number, CHANGED_NOTE
        else:
            note = previous.note if REMOVED_NOTE in previous.note else CHANGED_NOTE
    return file.create_citation(min(line_number, len(file.lines)), True, note)

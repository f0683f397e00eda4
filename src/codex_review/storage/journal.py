"""Reads and writes the journal file, which has one record on each line."""

__lazy_modules__ = ["codex_review.storage.format1.migration"]

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from codex_review.debate import events as ev
from codex_review.debate.state import ReviewState
from codex_review.errors import InvalidInputError, translate_storage_errors
from codex_review.storage.format1.migration import Format1Migration
from codex_review.storage.records import decode_record, encode_record
from codex_review.text import replace_control_characters

_RESERVE_FILE_NAME = "reserve.bin"
_RESERVE_BYTES = 256 * 1024
MAX_LINE_BYTES = 256 * 1024 * 1024
MAX_ERROR_LENGTH = 300


class JournalReader:
    """Reads a journal of any supported format, and then the records appended to it. Never writes to the file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        """The end of the last complete record."""
        self._state_history: list[ReviewState] = []
        self._migration: Format1Migration | None = None
        self._inode: int | None = None

    @property
    def is_format1(self) -> bool:
        return self._migration is not None

    def read_new_states(self) -> list[ReviewState]:
        """Return the state after each event that no earlier call returned. A truncated last line is ignored."""
        returned_count = len(self._state_history)
        try:
            with self.path.open("rb") as file:
                if (inode := os.fstat(file.fileno()).st_ino) != self._inode:  # see replace_journal()
                    self._inode, self.offset, self._state_history, self._migration = inode, 0, [], None
                file.seek(self.offset)
                self._read_lines(file)
        except OSError as error:
            raise InvalidInputError(f"Cannot read the journal {self.path}: {error.strerror}.") from None
        if not self._state_history:
            raise InvalidInputError(f"{self.path} is empty, or is not a codex-review journal.")
        return self._state_history[returned_count:]

    def _read_lines(self, file: BinaryIO) -> None:
        while line := file.readline(MAX_LINE_BYTES):
            if line.strip():
                try:
                    record = json.loads(line)
                except (ValueError, RecursionError) as error:
                    if not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                        return
                    if self._state_history:
                        raise self._create_damage_error(error) from None
                    record = None
                self._add_record(record)
            self.offset += len(line)

    def _add_record(self, record: Any) -> None:
        if not self._state_history:
            self._select_migration(record)
        try:
            if self._migration:
                record = self._migration.convert_record(record)
            self._state_history.append(decode_record(record, self._state_history))
        except (ValueError, RecursionError) as error:
            raise self._create_damage_error(error) from None

    def _select_migration(self, record: Any) -> None:
        is_start = isinstance(record, dict) and record.get("type") == "started"
        version = record.get("format", 1) if is_start else None
        if type(version) is not int or version < 1:
            raise InvalidInputError(
                f"{self.path} is not a codex-review journal: its first line does not start a review."
            )
        if version > ev.FORMAT:
            raise InvalidInputError(
                f"{self.path} is a journal of format {version}, and this release reads formats 1 to {ev.FORMAT}. "
                "Upgrade codex-review to open it."
            )
        if version == 1:
            self._migration = Format1Migration()

    def _create_damage_error(self, error: Exception) -> InvalidInputError:
        cause = replace_control_characters(str(error)[:MAX_ERROR_LENGTH])
        return InvalidInputError(
            f"The journal {self.path} is damaged at event {len(self._state_history) + 1}: {cause}."
        )


def read_journal(path: Path) -> list[ReviewState]:
    return JournalReader(path).read_new_states()


def encode_journal(state_history: Sequence[ReviewState]) -> bytes:
    return b"".join(map(encode_record, state_history, [None, *state_history], strict=False))


def replace_journal(path: Path, state_history: Sequence[ReviewState]) -> int:
    """Atomically replace the journal at `path` with `state_history` in the current format. Return its size in bytes."""
    content, temporary_path = encode_journal(state_history), path.with_suffix(".tmp")
    with translate_storage_errors(f"write the journal {path}"):
        try:
            temporary_path.touch(mode=0o600)
            with temporary_path.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
        # If a power failure undid the rename, the records appended after it would be lost.
        directory_descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory_descriptor)
        finally:
            os.close(directory_descriptor)
    return len(content)


class JournalWriter:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self._path, self._file = path, file

    def append_event(self, state: ReviewState, previous: ReviewState | None) -> None:
        """Append the record of `state.event`.

        If the write fails, delete the reserve file and retry, so that a full disk does not lose a completed turn.
        Raises ReviewError even if the retry succeeds.
        """
        line, offset = encode_record(state, previous), self._file.tell()
        with translate_storage_errors(f"write the journal {self._path}"):
            try:
                self._write_line(line, offset)
            except OSError:
                with suppress(OSError):
                    self._path.with_name(_RESERVE_FILE_NAME).unlink()
                    self._write_line(line, offset)
                raise

    def _write_line(self, line: bytes, offset: int) -> None:
        self._file.seek(offset)
        self._file.truncate()
        remaining_bytes = memoryview(line)
        while remaining_bytes:
            remaining_bytes = remaining_bytes[self._file.write(remaining_bytes) :]
        os.fsync(self._file.fileno())


@contextmanager
def open_journal_writer(path: Path, offset: int = 0) -> Iterator[JournalWriter]:
    """Open the journal at `path` for appending after its last complete record, which ends at `offset`."""
    reserve_path = path.with_name(_RESERVE_FILE_NAME)
    with translate_storage_errors(f"write the journal {path}"):
        path.touch(mode=0o600)
        reserve_path.write_bytes(os.urandom(_RESERVE_BYTES))
        file = path.open("r+b", buffering=0)
        if offset:
            file.seek(offset - 1)
            if file.read(1) != b"\n":
                file.write(b"\n")
    try:
        with file:
            yield JournalWriter(path, file)
    finally:
        reserve_path.unlink(missing_ok=True)

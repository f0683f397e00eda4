"""The `material` directory, where the agents find the diffs, the base versions, the history and the file list."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path
from typing import NamedTuple

from codex_review.filesystem import decode_text
from codex_review.git.command import GitError
from codex_review.git.object_store import ABSENT_MODE, SYMLINK_MODE, FileChange, ObjectStore
from codex_review.redaction import redact_secrets, sanitize_text
from codex_review.text import replace_control_characters

_MAX_COMMIT_COUNT = 1_000
_MAX_SUBJECT_COUNT = 5
_MAX_PATHSPEC_COUNT = 500
_MAX_INTENT_LENGTH = 6_000
_COMMIT_HEADER = re.compile(r"(?m)^commit \w+\nAuthor: .*\nDate: .*\n\n {0,3}")
_COMMIT_IDENTITY = re.compile(r"(?m)^Author: .*\nDate: .*\n\n.*")
_BASE64_LINE = re.compile(r"(?m)^([ +-]\W*)[A-Za-z0-9+/]{60,}(?=(?:\\n)?\W*$)")


class FileDiff(NamedTuple):
    """`hunks` and `base_content` are redacted."""

    change: FileChange
    hunks: bytes
    base_content: bytes | None


class InputFiles:
    def __init__(self, review_directory: Path) -> None:
        self.path = review_directory / "material"
        self.path_list = self.path / "paths.txt"
        self.exposed_directory = self.path / "exposed"
        self._diff_directory = self.path / "diff"
        self._description = self.path / "pull-request.txt"
        self._base_directory = self.path / "base"
        self._commit_log = self.path / "commits.txt"
        self._history = self.path / "history.txt"
        self._excluded_list = self.path / "left-out.txt"
        self._optional_list = self.path / "optional.txt"
        self._incremental_diff = self.path / "since-previous.diff"

    def write_file_lists(self, files: list[str], excluded_files: dict[str, str]) -> None:
        self.path.mkdir(exist_ok=True)
        self.path_list.write_bytes("".join(f"{_format_path(path)}\n" for path in files).encode())
        _write_reasons(self._excluded_list, excluded_files)

    def write_optional_list(self, optional_files: dict[str, str]) -> None:
        _write_reasons(self._optional_list, optional_files)

    def write_diffs(self, files: Sequence[str], diffs: Sequence[FileDiff]) -> dict[str, str]:
        """Write each diff and base version. Return the diff text of each path."""
        texts = {diff.change.path: _format_header(diff) + decode_text(diff.hunks) for diff in diffs}
        self._write_diff_texts({path: texts.get(path, "") for path in files})
        for diff in diffs:
            if diff.base_content is not None:
                base_file = self._base_directory / diff.change.old_path
                base_file.parent.mkdir(parents=True, exist_ok=True)
                base_file.write_bytes(diff.base_content)
        return texts

    def write_incremental_diff(self, diffs: Sequence[FileDiff]) -> None:
        if diffs:
            self._incremental_diff.write_bytes(
                "".join(_format_header(diff) + decode_text(diff.hunks) for diff in diffs).encode()
            )

    def redact_stored_files(self, files: Sequence[str], hidden_files: Container[str]) -> None:
        """Remove the content of `hidden_files`, and redact what format 1 stored verbatim."""
        for path in files:
            if path in hidden_files and (self._base_directory / path).is_file():
                (self._base_directory / path).unlink()
        self._incremental_diff.unlink(missing_ok=True)
        (self.path / "change.diff").unlink(missing_ok=True)  # format 1 stored all diffs a second time
        if self._diff_directory.exists():
            diffs = {
                path: "" if path in hidden_files else self.read_diff(index, path) for index, path in enumerate(files)
            }
            # A hunk can lie wholly inside a private key, without its BEGIN line.
            self._write_diff_texts(
                {
                    path: _BASE64_LINE.sub(r"\1[redacted private key]", redact_secrets(text))
                    for path, text in diffs.items()
                }
            )
        if self._commit_log.exists():
            self._commit_log.write_bytes(redact_secrets(self.read_commit_log()).encode())

    def write_description(self, description: str) -> None:
        if description:
            self._description.write_bytes(sanitize_text(description).encode())

    def write_commit_log(self, store: ObjectStore, base: str | None, head: str) -> None:
        layout = "--format=commit %H%nAuthor: %an%nDate: %aI%n%n%w(0,4,4)%B"
        commits = f"{base}..{head}" if base else head
        log = store.git.get_output("log", layout, f"--max-count={_MAX_COMMIT_COUNT}", commits, "--")
        if (commit_count := int(store.git.get_output("rev-list", "--count", commits, "--"))) > _MAX_COMMIT_COUNT:
            log += f"\nThese are the newest {_MAX_COMMIT_COUNT:,} of {commit_count:,} commits.\n"
        if log:
            self._commit_log.write_bytes(sanitize_text(log).encode())

    def write_history(self, store: ObjectStore, commit: str, paths: set[str]) -> None:
        """Write the latest subjects for each of `paths`, from at most _MAX_COMMIT_COUNT ancestors of `commit`."""
        pathspec = sorted(paths) if len(paths) <= _MAX_PATHSPEC_COUNT else []
        options = ("--stdin", "-r", "-z", "--root", "--name-only", "--no-renames", "--format=%x00%as %s")
        try:
            commits = store.git.get_bytes("rev-list", "--no-merges", f"--max-count={_MAX_COMMIT_COUNT}", commit, "--")
            output = store.git.get_bytes("diff-tree", *options, "--", *pathspec, stdin=commits)
        except GitError:  # a partial clone can lack old trees
            return
        subjects = defaultdict(list)
        for record in (b"\0" + output).split(b"\0\0")[1:]:
            subject, _, changed_paths = record.partition(b"\0\n")
            for path in paths.intersection(os.fsdecode(changed_paths).split("\0")):
                subjects[path].append(f"  {decode_text(subject)}\n")
        sections = [
            f"{_format_path(path)}\n{''.join(subjects[path][:_MAX_SUBJECT_COUNT])}" for path in sorted(subjects)
        ]
        if sections:
            self._history.write_bytes(sanitize_text("".join(sections)).encode())

    def read_diff(self, index: int, path: str) -> str:
        """Return the diff of the file at `index` in the file list, or "" if files are reviewed whole."""
        return _read_text(self._get_diff_file(index, path))

    def read_commit_log(self) -> str:
        return _read_text(self._commit_log)

    def list_commit_identities(self) -> set[str]:
        """Return the author, author date and subject of each commit, which a rebase and a fixup preserve."""
        return set(_COMMIT_IDENTITY.findall(self.read_commit_log()))

    def read_intent(self) -> str:
        """Return the pull request's title and description and the commit messages, in about _MAX_INTENT_LENGTH."""
        description = _read_text(self._description)
        messages = _COMMIT_HEADER.sub("-", self.read_commit_log()).strip()
        # Each part gets at least half of the limit, and also what the other does not use.
        description_limit = max(_MAX_INTENT_LENGTH // 2, _MAX_INTENT_LENGTH - len(messages))
        message_limit = _MAX_INTENT_LENGTH - min(len(description), description_limit)
        parts = (
            ("Pull request", _truncate_text(description, description_limit, self._description)),
            ("Commit messages, newest first", _truncate_text(messages, message_limit, self._commit_log)),
        )
        return "\n\n".join(f"{title}:\n{text}" for title, text in parts if text)

    def describe_input_files(self) -> str:
        descriptions = {
            self.path_list: "paths.txt lists the files in scope, one a line, relative to the project's root.",
            self._diff_directory: "diff/ has each file's unified diff, named after its line number in paths.txt and "
            "its base name. The project's files hold the content after the change: cite those, not the diffs.",
            self._base_directory: "base/ holds each changed file as it was before the change.",
            self._incremental_diff: "since-previous.diff shows how files of the earlier review have changed since. "
            "After a rebase or a merge, that includes upstream changes, which are not under review.",
            self._optional_list: "optional.txt names the files in scope that are on no page, such as lock files. "
            "Open them where they matter.",
            self._description: "pull-request.txt has the pull request's title and description.",
            self._commit_log: "commits.txt has the messages of the commits under review.",
            self._history: "history.txt has the subjects of each file's last few earlier commits.",
            self._excluded_list: "left-out.txt names the files that are not under review, each with the reason.",
        }
        sentences = [description for file, description in descriptions.items() if file.exists()]
        if not self._diff_directory.exists():
            sentences.append("There is no diff: read the project's files as they are.")
        return " ".join(sentences)

    def _write_diff_texts(self, texts: dict[str, str]) -> None:
        self._diff_directory.mkdir(exist_ok=True)
        for index, (path, text) in enumerate(texts.items()):
            self._get_diff_file(index, path).write_bytes(text.encode())

    def _get_diff_file(self, index: int, path: str) -> Path:
        # The index distinguishes names that are truncated, or differ only in case or in replaced characters.
        name = re.sub(r"[^\w.-]", "_", path.rpartition("/")[2])[-50:]
        return self._diff_directory / f"{index + 1:03}-{name}.diff"


def _write_reasons(file: Path, reasons: dict[str, str]) -> None:
    if reasons:
        file.write_bytes(
            "".join(f"{_format_path(path)}: {reason}\n" for path, reason in sorted(reasons.items())).encode()
        )


def _truncate_text(text: str, max_length: int, file: Path) -> str:
    if len(text) <= max_length:
        return text
    return f"{text[:max_length]}\n[Truncated. The rest is in {file.name} in the material directory.]"


def _read_text(file: Path) -> str:
    return decode_text(file.read_bytes()) if file.exists() else ""


def _format_path(path: str) -> str:
    """Return `path` on one line, quoted if it contains a newline."""
    path = replace_control_characters(path)
    return json.dumps(path, ensure_ascii=False) if "\n" in path else path


def _format_header(diff: FileDiff) -> str:
    change = diff.change
    old_name, new_name = _format_path(f"a/{change.old_path}"), _format_path(f"b/{change.path}")
    lines = [f"diff --git {old_name} {new_name}"]
    if change.old.mode == ABSENT_MODE:
        lines.append(f"new file mode {change.new.mode}")
        old_name = "/dev/null"
    elif change.new.mode == ABSENT_MODE:
        lines.append(f"deleted file mode {change.old.mode}")
        new_name = "/dev/null"
    else:
        if change.old.mode != change.new.mode:
            lines += [f"old mode {change.old.mode}", f"new mode {change.new.mode}"]
        if change.old_path != change.path:
            lines += [f"rename from {_format_path(change.old_path)}", f"rename to {_format_path(change.path)}"]
        if change.old.id != change.new.id and not diff.hunks:
            lines.append("Only the value of a redacted secret differs.")
    if change.new.mode == SYMLINK_MODE:
        lines.append("This is a symbolic link. Its content is the path that it points to.")
    if diff.hunks:
        lines += [f"--- {old_name}", f"+++ {new_name}"]
    return "\n".join(lines) + "\n"

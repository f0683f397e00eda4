"""Parses `git status` for a working tree."""

import os
import re
from dataclasses import dataclass, field

from codex_review.git.command import Git
from codex_review.git.object_store import TreeEntry

SUBMODULE_REASON = "a submodule; review it from inside"
NESTED_REPOSITORY_REASON = "a nested repository; review it from inside"

_OPTIONS = (
    "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all",
    "--ignored=matching", "--ignore-submodules=none",
)  # fmt: skip
# git skips what it cannot read, exits with 0, and reports it only on stderr.
_UNREADABLE_DIRECTORY = re.compile(
    r"^(?:warning: could not open directory '(?P<unlisted>(?s:.+?))/?'|(?!warning: |error: )(?P<parent>.+)/[^/\n]+)"
    r": Permission denied$",
    re.MULTILINE,
)


@dataclass
class WorktreeStatus:
    head: str | None = None
    branch: str | None = None
    dirty_files: dict[str, TreeEntry | None] = field(default_factory=dict)
    """The files that may differ from `head`, each with its index entry if it has exactly one."""
    deleted_files: set[str] = field(default_factory=set)
    """The dirty files that git considers deleted, although an ignored or differently cased file may exist there."""
    untracked_files: set[str] = field(default_factory=set)
    ignored_paths: list[str] = field(default_factory=list)
    """The outermost paths that match an ignore pattern. A directory ends with a slash."""
    staged_entries: dict[str, TreeEntry] = field(default_factory=dict)
    conflicted_files: list[str] = field(default_factory=list)
    repositories: dict[str, str] = field(default_factory=dict)
    """Changed submodules and untracked repositories, each with the reason for excluding it."""
    unreadable_directories: set[str] = field(default_factory=set)


def read_status(git: Git) -> WorktreeStatus:
    process, status = git.run_process("status", *_OPTIONS), WorktreeStatus()
    for record in os.fsdecode(process.stdout).split("\0")[:-1]:
        _add_record(status, *record.split(" ", 1))
    status.deleted_files -= status.untracked_files
    for match in _UNREADABLE_DIRECTORY.finditer(os.fsdecode(process.stderr)):
        status.unreadable_directories.add(match["unlisted"] or match["parent"])
    return status


def _add_record(status: WorktreeStatus, kind: str, record: str) -> None:
    match kind:
        case "#":
            key, value = record.split(" ", 1)
            if key == "branch.oid" and value != "(initial)":
                status.head = value
            elif key == "branch.head" and value != "(detached)":
                status.branch = value
        case "1":
            states, submodule_state, _, index_mode, _, _, index_id, path = record.split(" ", 7)
            if states[0] != ".":
                status.staged_entries[path] = TreeEntry(index_mode, index_id)
            if submodule_state.startswith("S"):
                status.repositories[path] = SUBMODULE_REASON
                return
            status.dirty_files[path] = TreeEntry(index_mode, index_id) if index_id.strip("0") else None
            if "D" in states:
                status.deleted_files.add(path)
        case "u":
            path = record.split(" ", 9)[9]
            status.conflicted_files.append(path)
            status.dirty_files[path] = None
        case "!":
            status.ignored_paths.append(record)
        case "?" if record.endswith("/"):
            status.repositories[record[:-1]] = NESTED_REPOSITORY_REASON
        case "?":
            status.dirty_files[record] = None
            status.untracked_files.add(record)

"""`store/record.json`: what a later process needs to rebuild a review's snapshot or to recheck it.

The scope in the journal is sanitized for display. The manifest has file names exactly as they are on disk.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from codex_review.errors import InvalidInputError
from codex_review.git.object_store import ObjectStore

MANIFEST_FORMAT = 2
_FILE_NAME = "record.json"
_STORED_KEYS = {
    "format_version": "format",
    "root": "root",
    "working_directory": "workdir",
    "reviewed_commit": "reviewed",
    "worktree_commit": "worktree",
    "original_base": "original_base",
    "differs_from_worktree": "private",
    "files": "files",
    "whole_files": "whole_files",
    "is_required_reading": "required",
    "branch": "branch",
    "target": "target",
    "old_paths": "old_paths",
    "named_files": "whole",
    "hidden_paths": "hidden",
    "oversized_files": "oversized",
    "exposed_paths": "exposed",
    "stat_signatures": "stamps",
    "exclude_patterns": "exclude",
}
_FORMAT_1_DEFAULTS: dict[str, Any] = {
    "format": 1,
    "original_base": None,
    "oversized": [],
    "exclude": [],
    "whole_files": [],
    "required": True,
    "branch": None,
    "target": None,
}


@dataclass(frozen=True)
class ReviewManifest:
    root: str
    working_directory: str
    reviewed_commit: str
    worktree_commit: str
    original_base: str | None
    """The commit without the reviewed work. It may exist only in the store. None is the empty tree."""
    differs_from_worktree: bool
    files: list[str]
    whole_files: list[str]
    """The files that had to be read whole instead of as a diff."""
    is_required_reading: bool
    """False for the subject of a plan or a question."""
    branch: str | None
    """The checked-out branch, in any scope."""
    target: str | None
    """The value of `--base`. None is the default branch."""
    old_paths: list[str]
    """The previous paths of renamed files."""
    named_files: list[str]
    hidden_paths: list[str]
    oversized_files: list[str]
    """Files of `reviewed_commit` whose content is not stored."""
    exposed_paths: list[str]
    stat_signatures: dict[str, str]
    exclude_patterns: list[str]
    format_version: int = MANIFEST_FORMAT


def save_manifest(manifest: ReviewManifest, store: ObjectStore) -> None:
    record = {key: getattr(manifest, field) for field, key in _STORED_KEYS.items()}
    (store.path / _FILE_NAME).write_text(json.dumps(record))


def load_manifest(review_directory: Path) -> ReviewManifest:
    try:
        record = _FORMAT_1_DEFAULTS | json.loads((ObjectStore(review_directory).path / _FILE_NAME).read_text())
        return ReviewManifest(**{field: record[key] for field, key in _STORED_KEYS.items()})
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise InvalidInputError(
            "The content that this review saw is not stored with it. Start a new review."
        ) from error

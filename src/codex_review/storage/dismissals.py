"""Stores the dismissals of a repository in one JSON file, outside the directory of any review."""

import fcntl
import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from codex_review.debate.base import FrozenModel
from codex_review.debate.reply import ReportedFinding
from codex_review.debate.types import Author
from codex_review.errors import InvalidInputError, translate_storage_errors
from codex_review.git.command import Git
from codex_review.storage.review_store import get_reviews_directory
from codex_review.text import replace_control_characters


class Dismissal(FrozenModel):
    id: str
    review_id: str
    """The review in which `finding.id` identifies the finding."""
    timestamp: float = Field(ge=0, lt=1e11)
    branch: str | None
    pull_request_number: int | None
    finding: ReportedFinding
    raised_by: tuple[Author, ...] = Field(min_length=1)
    reason: str
    is_chain_only: bool
    """True if the finding has no verified quote of existing code."""


class DismissalSet(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal[1]
    dismissals: list[Dismissal]
    removed_ids: list[str]
    """Tombstones. Stored reviews still contain these dismissals, and a continued review must not inherit them."""

    def get_dismissal(self, dismissal_id: str | None) -> Dismissal | None:
        return next((dismissal for dismissal in self.dismissals if dismissal.id == dismissal_id), None)

    def add_dismissal(self, dismissal: Dismissal) -> None:
        self.dismissals = [*(item for item in self.dismissals if item.id != dismissal.id), dismissal]
        self.removed_ids = [removed_id for removed_id in self.removed_ids if removed_id != dismissal.id]

    def remove_dismissals(self, dismissal_ids: Iterable[str]) -> None:
        self.removed_ids = list(dict.fromkeys((*self.removed_ids, *dismissal_ids)))
        self.dismissals = [dismissal for dismissal in self.dismissals if dismissal.id not in self.removed_ids]


class DismissalStore:
    """All worktrees of the repository at `root` share one store. Outside git, `root` has its own."""

    def __init__(self, root: Path) -> None:
        repository = Git(root).find_common_directory() or root
        name = hashlib.sha256(os.fsencode(repository)).hexdigest()[:16]
        self.path = get_reviews_directory().with_name("dismissals") / f"{name}.json"

    def read_dismissals(self) -> DismissalSet:
        """Needs no lock, because writes are atomic. Raises InvalidInputError if the file is damaged."""
        with translate_storage_errors(f"read {self.path}"):
            try:
                return DismissalSet.model_validate_json(self.path.read_bytes())
            except FileNotFoundError:
                return DismissalSet(format=1, dismissals=[], removed_ids=[])
            except ValidationError as error:
                details = error.errors()[0]
        cause = ": ".join(filter(None, (".".join(map(str, details["loc"])), details["msg"])))
        raise InvalidInputError(
            replace_control_characters(
                f"The dismissals file {self.path} is damaged, or is from a newer release ({cause}). "
                "It was not changed. Repair it, or move it away to continue without its dismissals."
            )
        )

    @contextmanager
    def edit_dismissals(self) -> Iterator[DismissalSet]:
        """Yield the stored set under an exclusive flock, and write it if it has changed."""
        with translate_storage_errors(f"write to {self.path}"):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.path.with_suffix(".lock").open("a") as lock_file:
                fcntl.flock(lock_file, fcntl.LOCK_EX)
                dismissal_set = self.read_dismissals()
                previous_text = dismissal_set.model_dump_json(indent=2)
                yield dismissal_set
                if (text := dismissal_set.model_dump_json(indent=2)) != previous_text:
                    self._write_text(text)

    def _write_text(self, text: str) -> None:
        temporary_path = self.path.with_suffix(".tmp")
        with temporary_path.open("w", encoding="utf-8") as file:
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(self.path)

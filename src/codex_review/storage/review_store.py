"""Creates, locks, finds and deletes review directories."""

import fcntl
import json
import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from platformdirs import user_state_path

from codex_review.errors import InvalidInputError, translate_storage_errors
from codex_review.filesystem import path_exists
from codex_review.storage.review_summary import ReviewSummary, decode_summary, encode_summary, summarize_journal

JOURNAL_FILE_NAME = "journal.jsonl"
REPORT_FILE_NAME = "report.md"
ACTIVITY_FILE_NAME = "activity.jsonl"
SUMMARY_FILE_NAME = "summary.json"
LOCK_FILE_NAME = "writer.lock"
MAX_LOCK_ATTEMPTS = 25
LOCK_RETRY_SECONDS = 0.01


class ReviewLockedError(InvalidInputError):
    pass


def get_reviews_directory() -> Path:
    return (user_state_path("codex-review") / "reviews").resolve()


def create_review_directory(reviews_directory: Path) -> Path:
    review_directory = reviews_directory / secrets.token_hex(4)
    with translate_storage_errors(f"store a review in {reviews_directory}"):
        reviews_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        review_directory.mkdir(mode=0o700)
    return review_directory


def replace_file(path: Path, text: str) -> None:
    """Atomically replace the content of `path` with `text`."""
    temporary_path = path.with_suffix(".tmp")
    temporary_path.write_text(text, encoding="utf-8")
    temporary_path.replace(path)


def write_summary(review_directory: Path, summary: ReviewSummary) -> None:
    replace_file(review_directory / SUMMARY_FILE_NAME, json.dumps(encode_summary(summary)))


@contextmanager
def lock_review(review_directory: Path) -> Iterator[None]:
    """Acquire an exclusive flock on `review_directory`. The kernel releases it when the process exits.

    Raises ReviewLockedError after MAX_LOCK_ATTEMPTS failed attempts.
    """
    with translate_storage_errors(f"write to {review_directory}"):
        lock_file = (review_directory / LOCK_FILE_NAME).open("a")
    with lock_file:
        for _ in range(MAX_LOCK_ATTEMPTS):  # is_review_locked() briefly takes a shared lock
            if _try_acquire_lock(lock_file.fileno(), fcntl.LOCK_EX):
                break
            time.sleep(LOCK_RETRY_SECONDS)
        else:
            raise ReviewLockedError(
                f"Review {review_directory.name} is open in another process. "
                f"Exit that process, or run `codex-review show {review_directory.name}` for a read-only view."
            )
        yield


def is_review_locked(review_directory: Path) -> bool:
    with (
        translate_storage_errors(f"read {review_directory}"),
        suppress(FileNotFoundError),
        (review_directory / LOCK_FILE_NAME).open() as lock_file,
    ):
        return not _try_acquire_lock(lock_file.fileno(), fcntl.LOCK_SH)
    return False


def list_summaries(root: Path | None) -> list[ReviewSummary]:
    """Return the summaries of the reviews of `root`, or of all reviews if `root` is None, newest first."""
    summaries = [
        summary
        for summary in map(_load_summary, _list_review_directories())
        if summary and (root is None or summary.root == str(root))
    ]
    return sorted(summaries, key=lambda summary: summary.started, reverse=True)


def list_cached_labels(root: Path) -> list[tuple[float, str, str]]:
    """Return the start time, ID and scope label of each review of `root`, newest first.

    Unlike `list_summaries`, this reads no journal and writes nothing, so it omits a review without a summary.json.
    """
    labels = []
    for review_directory in _list_review_directories():
        with suppress(OSError, ValueError, TypeError, KeyError):
            data = json.loads((review_directory / SUMMARY_FILE_NAME).read_bytes())
            if data["root"] == str(root):
                labels.append((float(data["started"]), review_directory.name, str(data["scope"])))
    return sorted(labels, reverse=True)


def list_summaries_by_last_use(root: Path) -> list[ReviewSummary]:
    return sorted(list_summaries(root), key=lambda summary: summary.last_used, reverse=True)


def find_reviews_used_before(timestamp: float) -> dict[Path, ReviewSummary | None]:
    """Map the directory of each review last used before `timestamp` to its summary, or to None without a journal."""
    summaries = {}
    for review_directory in sorted(_list_review_directories()):
        with suppress(FileNotFoundError):  # another process deleted it
            summary = _load_summary(review_directory)
            if not (summary or path_exists(review_directory / LOCK_FILE_NAME)):
                continue  # this program did not create the directory
            if (summary.last_used if summary else review_directory.stat().st_mtime) < timestamp:
                summaries[review_directory] = summary
    return summaries


def find_latest_review(root: Path) -> Path:
    if summaries := list_summaries_by_last_use(root):
        return get_reviews_directory() / summaries[0].id
    raise InvalidInputError(
        f"There is no review of {root} yet. `codex-review list --all` lists the reviews of all directories."
    )


def find_review(id_prefix: str) -> Path:
    """Return the directory of the only review whose id starts with `id_prefix`, or raise InvalidInputError."""
    matches = [path for path in _list_review_directories() if id_prefix and path.name.startswith(id_prefix.lower())]
    if not matches:
        raise InvalidInputError(
            f"No review has an id that starts with {id_prefix!r}. `codex-review list --all` lists all reviews."
        )
    if len(matches) > 1:
        review_ids = ", ".join(sorted(path.name for path in matches))
        raise InvalidInputError(f"The id prefix {id_prefix!r} is ambiguous: it matches {review_ids}.")
    return matches[0]


def remove_review(review_directory: Path) -> None:
    with translate_storage_errors(f"delete {review_directory}"):
        shutil.rmtree(review_directory)


def _list_review_directories() -> list[Path]:
    reviews_directory = get_reviews_directory()
    with translate_storage_errors(f"read {reviews_directory}"), suppress(FileNotFoundError):
        return [Path(entry) for entry in os.scandir(reviews_directory) if entry.is_dir()]
    return []


def _load_summary(review_directory: Path) -> ReviewSummary | None:
    """Read summary.json, or the journal if that fails. Return None if there is no journal either."""
    data = None
    try:
        data = json.loads((review_directory / SUMMARY_FILE_NAME).read_bytes())
        summary = decode_summary(data)
    except OSError, ValueError, TypeError, KeyError:
        journal_path = review_directory / JOURNAL_FILE_NAME
        if not path_exists(journal_path):
            return None
        summary = summarize_journal(journal_path)
        if summary.status == "unreadable":
            with suppress(ValueError, TypeError, KeyError):  # an incomplete cache still has the root and the result
                summary = decode_summary(encode_summary(summary) | (data or {}))
        elif not is_review_locked(review_directory):
            with suppress(OSError):  # the reviews directory may be read-only
                replace_file(review_directory / SUMMARY_FILE_NAME, json.dumps(encode_summary(summary)))
    if summary.status in ("running", "paused") and not is_review_locked(review_directory):
        return replace(summary, status="interrupted")
    return summary


def _try_acquire_lock(file_descriptor: int, lock_mode: int) -> bool:
    try:
        fcntl.flock(file_descriptor, lock_mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True

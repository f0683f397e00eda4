"""Path and file operations that never follow a symbolic link out of a directory or block on a pipe."""

import os
import secrets
import stat
import subprocess
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from codex_review.errors import InvalidInputError
from codex_review.text import replace_control_characters

MAX_FILE_BYTES = 16_000_000
MAX_BINARY_FILE_BYTES = 1_000_000
BINARY_SAMPLE_BYTES = 8000
"""The length of the prefix that git searches for a NUL byte."""


def path_exists(path: Path) -> bool:
    """Unlike `Path.exists`, count a broken symbolic link, and raise InvalidInputError if `path` is inaccessible."""
    try:
        path.lstat()
    except FileNotFoundError, NotADirectoryError:
        return False
    except OSError as error:
        raise InvalidInputError(replace_control_characters(f"Cannot access {path}: {error.strerror}.")) from None
    return True


def is_directory(path: Path) -> bool:
    return path_exists(path) and path.is_dir()


def contains_home_directory(directory: Path) -> bool:
    return Path.home().resolve().is_relative_to(directory)


def get_relative_path(path: Path, root: Path) -> str | None:
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else None


def is_under(path: str, directories: Collection[str]) -> bool:
    """Return whether the relative `path` is one of `directories` or a descendant of one."""
    while path and path not in directories:
        path = path.rpartition("/")[0]
    return bool(path) or "." in directories


def stat_path(root: Path, path: str) -> os.stat_result | None:
    try:
        return os.lstat(f"{root}/{path}")
    except OSError:
        return None


def get_stat_signature(root: Path, path: str) -> str:
    """Return a string that changes with every write to `path`, or "" if it does not exist."""
    status = stat_path(root, path)
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if status else ""


def get_hard_link_id(root: Path, path: str) -> tuple[int, int] | None:
    """Return the device and inode of a regular file with several hard links, else None."""
    status = stat_path(root, path)
    return (status.st_dev, status.st_ino) if status and stat.S_ISREG(status.st_mode) and status.st_nlink > 1 else None


def read_file(root: Path, path: str, max_bytes: int = -1) -> bytes | None:
    """Return the content of a regular file or the target text of a symbolic link.

    Returns None for any other type, for a file over MAX_FILE_BYTES, and for a path through a linked directory.
    """
    file = root / path
    status = stat_path(root, path)
    if not status or status.st_size > MAX_FILE_BYTES or file.parent.resolve() != file.parent:
        return None
    with suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            return os.readlink(os.fsencode(file))  # noqa: PTH115 (Path would normalise the target)
        if stat.S_ISREG(status.st_mode):
            with file.open("rb") as opened_file:
                return opened_file.read(max_bytes)
    return None


def write_file_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, so that a reader never sees partial content. Threads may write the same `path` concurrently."""
    temporary_path = path.with_name(f"{path.name}.{threading.get_ident()}.tmp")
    temporary_path.write_bytes(content)
    temporary_path.replace(path)


def is_binary(content: bytes) -> bool:
    """Like git, look for a NUL byte. Unlike git, do not let a stray one exempt UTF-8 source code from the review."""
    sample = content[:BINARY_SAMPLE_BYTES]
    if b"\0" not in sample:
        return False
    is_utf_8 = "\ufffd" not in sample.decode(errors="replace")[:-1]  # the sample can end inside a character
    return not (is_utf_8 and sample[0] and b"\n" in sample and sample.count(0) * 10 < len(sample))


def is_oversized(sample: bytes, size: int) -> bool:
    """Return whether a file of `size` bytes that starts with `sample` is too large to store or give to an agent."""
    return size > (MAX_BINARY_FILE_BYTES if is_binary(sample) else MAX_FILE_BYTES)


def decode_text(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")


def remove_in_background(directory: Path, on_finished: Callable[[], None] = lambda: None) -> None:
    """Rename `directory`, if it exists, and delete it in a detached process that may outlive this one.

    `on_finished` is called once, possibly from another thread, when the deletion has ended or failed.
    """
    renamed = directory.with_name(f"deleted-{secrets.token_hex(4)}")
    try:
        directory.rename(renamed)
        process = subprocess.Popen(
            # rm cannot empty a read-only directory.
            ["/bin/sh", "-c", '{ rm -rf -- "$1" || { chmod -R u+rwx "$1"; rm -rf -- "$1"; }; } &', "sh", renamed],
            cwd="/",
            env={"PATH": os.environ.get("PATH", os.defpath)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        on_finished()
        return

    def wait_for_deletion() -> None:
        process.communicate()  # the detached process keeps stdout open
        on_finished()

    process.wait()
    threading.Thread(target=wait_for_deletion, daemon=True).start()

"""Finds the installed packages that the agents may read in place, because reviewers check library behaviour there."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from codex_review.filesystem import contains_home_directory
from codex_review.git.status import WorktreeStatus

_PACKAGE_DIRECTORY_NAMES = ("node_modules", "vendor", "site-packages")
_GENERATED_FILE_SUFFIXES = ("/_version.py", ".so", ".dylib", ".node")


def find_dependency_directories(root: Path, status: WorktreeStatus) -> dict[str, Path]:
    """Return the root-relative path and the real path of each ignored package directory, shallowest first."""
    # The pattern `.venv/` does not match a symbolic link, so git reports a linked environment as untracked.
    links = [path for path in status.untracked_files if path.endswith("venv") and (root / path).is_symlink()]
    candidates = {directory for path in (*status.ignored_paths, *links) for directory in _list_candidates(root, path)}
    real_paths = {
        directory.relative_to(root).as_posix(): directory.resolve()
        for directory in sorted(candidates, key=lambda directory: (len(directory.parts), directory))
        if directory.is_dir()
    }
    return {path: real_path for path, real_path in real_paths.items() if _is_package_directory(real_path, root)}


def find_generated_files(root: Path, status: WorktreeStatus) -> list[str]:
    """Return the root-relative paths of the ignored `_version.py` files and compiled extensions."""
    return [
        path
        for path in status.ignored_paths
        if f"/{path}".endswith(_GENERATED_FILE_SUFFIXES) and (root / path).is_file(follow_symlinks=False)
    ]


def find_virtual_environments(root: Path, dependency_paths: dict[str, Path]) -> dict[str, Path]:
    """Return the root-relative and the real path of each virtual environment that has one of `dependency_paths`."""
    paths = [PurePosixPath(path) for path in dependency_paths]
    candidates = [str(path.parents[2]) for path in paths if path.match("lib/*/site-packages")]
    return {path: (root / path).resolve() for path in candidates if (root / path / "pyvenv.cfg").is_file()}


def _list_candidates(root: Path, ignored_path: str) -> Iterator[Path]:
    if not ignored_path.endswith(("/", "pyvenv.cfg", "venv", *_PACKAGE_DIRECTORY_NAMES)):
        return
    path = PurePosixPath(ignored_path)
    if path.parent.name == "node_modules":  # the pattern is node_modules/*
        path = path.parent
    if path.name in _PACKAGE_DIRECTORY_NAMES or path.match("vendor/bundle"):
        yield root / path
    # A virtual environment is ignored as a whole, or entry by entry through its own .gitignore.
    environment = root / (path.parent if path.name == "pyvenv.cfg" else path)
    if (environment / "pyvenv.cfg").is_file():
        yield from environment.glob("lib/*/site-packages")


def _is_package_directory(real_path: Path, root: Path) -> bool:
    """A symbolic link must not widen the access to some other directory."""
    has_package_name = real_path.name in _PACKAGE_DIRECTORY_NAMES or real_path.match("vendor/bundle")
    return has_package_name and not root.is_relative_to(real_path) and not contains_home_directory(real_path)

"""The scope that the user requested, and the validation of its paths."""

__lazy_modules__ = ["codex_review.filesystem", "codex_review.git.command"]

import os
from dataclasses import dataclass
from pathlib import Path

from codex_review.errors import InvalidInputError
from codex_review.filesystem import contains_home_directory, get_relative_path, path_exists
from codex_review.git.command import find_project_root
from codex_review.text import replace_control_characters


@dataclass(frozen=True)
class ScopeRequest:
    """`paths` and `expose` are command-line arguments: absolute, or relative to `cwd`."""

    cwd: Path
    paths: tuple[str, ...] = ()
    staged: bool = False
    base: str | None = None
    commit: str | None = None
    pr: int | None = None
    expose: tuple[str, ...] = ()
    plan: bool = False
    """`paths`, which may be empty, is the code that a plan concerns."""
    exclude: tuple[str, ...] = ()
    """gitignore patterns, relative to the project's root."""
    is_question: bool = False
    """`paths` is only the subject of a question, so the agents need not read all of it."""
    mr: int | None = None


def resolve_root(request: ScopeRequest) -> Path:
    """Return the project that contains `request.cwd`, unless all of `request.paths` are in another project."""
    root = find_project_root(request.cwd)
    paths = [_resolve_parent_symlinks(request.cwd / argument) for argument in request.paths]
    if not paths or (not contains_home_directory(root) and any(path.is_relative_to(root) for path in paths)):
        return root
    if missing_paths := [argument for argument in request.paths if not path_exists(request.cwd / argument)]:
        raise create_missing_path_error(missing_paths[0])
    other_root = find_project_root(Path(os.path.commonpath([path if path.is_dir() else path.parent for path in paths])))
    return root if contains_home_directory(other_root) else other_root


def resolve_scope_paths(request: ScopeRequest, root: Path) -> set[str]:
    """Return `request.paths` relative to `root`. They need not exist, because a deletion can be reviewed."""
    paths = set()
    for argument in request.paths:
        path = get_relative_path(_resolve_parent_symlinks(request.cwd / argument), root)
        if path is None:
            raise InvalidInputError(
                replace_control_characters(
                    f"{argument} is outside {root}. Run the review from its directory, or add it with --expose."
                )
            )
        if ".git" in path.split("/"):
            raise InvalidInputError(
                replace_control_characters(f"{argument} is inside git's own directory and cannot be reviewed.")
            )
        paths.add(path)
    return paths


def resolve_exposed_paths(request: ScopeRequest) -> list[str]:
    """Return the absolute path of each value in `request.expose`, and the target of each symbolic link."""
    exposed_paths = []
    for argument in request.expose:
        path = _resolve_parent_symlinks(request.cwd / argument)
        target = path.resolve()
        if not argument or not path_exists(target):
            raise InvalidInputError(replace_control_characters(f"--expose {argument}: no such file or directory."))
        if contains_home_directory(target):
            raise InvalidInputError(
                replace_control_characters(
                    f"--expose {argument}: {target} contains the home directory. Name a subdirectory."
                )
            )
        exposed_paths += [str(path), str(target)]
    return list(dict.fromkeys(exposed_paths))


def create_missing_path_error(path: str) -> InvalidInputError:
    return InvalidInputError(replace_control_characters(f"There is no file or directory called '{path}'."))


def _resolve_parent_symlinks(path: Path) -> Path:
    """Follow symbolic links to directories only, because git treats a link to a file as a file of its own."""
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name

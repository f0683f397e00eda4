"""Resolves a program on the user's PATH to its real executable and to the paths that it needs to run."""

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from codex_review.agents.access_policy import is_inside
from codex_review.agents.registry import get_search_path
from codex_review.filesystem import contains_home_directory, read_file

VENV_HOME_PATTERN = re.compile(rb"^home *= *(/.*?) *$", re.MULTILINE)

_QUERY_TIMEOUT = 10
_MAX_LINK_COUNT = 40
_VERSION_MANAGERS = ("pyenv", "rbenv", "nodenv", "goenv", "asdf", "mise")
_PROXY_NAMES = {"rustup": "rustup", "mise": "mise", "volta-shim": "volta"}
"""The version manager of each executable that selects a program by `argv[0]`."""
_INSTALLATION_ENTRIES = ("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg")
"""The rest of an installation prefix can have credentials, such as `etc/npmrc` and `.condarc`."""


def find_program(name: str, working_directory: Path, user_directories: Sequence[Path]) -> Path | None:
    """Return the executable that `name` starts in `working_directory`, unless it is inside `user_directories`."""
    for directory in map(Path, get_search_path()):
        program: Path | None = directory / name
        if not _is_executable(directory / name) or is_inside(directory.resolve(), user_directories):
            continue
        if manager := _find_version_manager(directory / name):
            # The project can select a version that is not installed. The default version applies in "/".
            outputs = (query_program((str(manager), "which", name), cwd) for cwd in (working_directory, Path("/")))
            program = next((Path(output) for output in outputs if output.startswith("/")), None)
        if program and _is_executable(program) and not is_inside(program.resolve(), user_directories):
            # The sandbox cannot allow a link without its directory, so links in shared directories are skipped.
            return next(filter(_list_installation_paths, _list_link_chain(program)), None)
    return None


def list_program_paths(program: Path) -> Iterator[Path]:
    """Yield the paths that `program` and its shebang interpreter need, both as written and resolved."""
    yield from _list_executable_paths(program)
    executable = program.resolve()
    first_line = (read_file(executable.parent, executable.name, 256) or b"").partition(b"\n")[0]
    if first_line.startswith(b"#!/"):
        yield from _list_executable_paths(Path(os.fsdecode(first_line[2:].split()[0])))


def query_program(command: tuple[str, ...], cwd: Path, variables: Mapping[str, str] | None = None) -> str:
    """Return the stdout of `command` with the user's environment and `variables`, or "" if it fails. Cached."""
    environment = {**os.environ, "RUSTUP_AUTO_INSTALL": "0", **(variables or {})}
    environment["PATH"] = os.pathsep.join(get_search_path())
    return _run_query(command, cwd, frozenset(environment.items()))


@lru_cache(maxsize=256)
def _run_query(command: tuple[str, ...], cwd: Path, environment: frozenset[tuple[str, str]]) -> str:
    try:
        result = subprocess.run(
            command,
            cwd=cwd,
            env=dict(environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_QUERY_TIMEOUT,
            check=True,
        )
    except OSError, subprocess.SubprocessError:
        return ""
    return os.fsdecode(result.stdout).strip()


def _is_executable(path: Path) -> bool:
    return path.is_file() and os.access(path, os.X_OK)


def _find_version_manager(program: Path) -> Path | None:
    """Return the version manager of which `program` is a shim. A shim cannot run without the home directory."""
    executable, root = program.resolve(), program.parent.parent
    name = _PROXY_NAMES.get(executable.name)
    if _is_executable(rustup := program.with_name("rustup")) and rustup.samefile(program):
        return rustup
    if not name and program.parent.name == "shims":
        script = read_file(executable.parent, executable.name, 4096) or b""
        name = next((name for name in _VERSION_MANAGERS if name.encode() in script), None)
    if not name:
        return None
    directories = (executable.parent, root / "bin", *map(Path, get_search_path()))
    return next((directory / name for directory in directories if _is_executable(directory / name)), None)


def _list_link_chain(path: Path) -> list[Path]:
    """Return `path` and the target of each successive symbolic link."""
    chain = [path]
    while path.is_symlink() and len(chain) < _MAX_LINK_COUNT:
        path = Path(os.path.normpath(path.parent.resolve() / path.readlink()))
        chain.append(path)
    return chain


def _list_executable_paths(executable: Path) -> Iterator[Path]:
    files = _list_link_chain(executable)
    # After `venv --copies`, only pyvenv.cfg refers to the base interpreter.
    configuration = read_file(executable.parent.parent.resolve(), "pyvenv.cfg") or b""
    if match := VENV_HOME_PATTERN.search(configuration):
        files += _list_link_chain(Path(os.fsdecode(match[1]), "python3"))
    for file in files:
        yield from _list_installation_paths(file)
        yield from _list_installation_paths(file.parent.resolve() / file.name)


def _list_installation_paths(file: Path) -> list[Path]:
    """Return the code directories of the installation that has `file`, else `file`, unless it is a link."""
    parts, prefix = file.parts, file.parent.parent
    if "node_modules" in parts[:-2]:  # a global npm package, which has its dependencies inside
        index = parts.index("node_modules")
        return [Path(*parts[: index + (3 if parts[index + 1].startswith("@") else 2)])]
    if "Cellar" in parts:  # Homebrew's executables load the libraries of other formulae
        return [Path(*parts[: parts.index("Cellar")], name) for name in ("Cellar", "opt", "lib")]
    is_shared_prefix = contains_home_directory(prefix.resolve()) or prefix.name in (".local", ".cargo")
    if file.parent.name == "bin" and (prefix / "lib").is_dir() and not is_shared_prefix:
        return [prefix / name for name in _INSTALLATION_ENTRIES]
    return [] if file.is_symlink() else [file]

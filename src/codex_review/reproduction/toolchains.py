"""Finds the installed programs that a project's tests need, and configures them to run offline in a copy."""

import os
import re
import shlex
import tempfile
import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from codex_review.agents.access_policy import get_credential_paths, get_outermost_paths, is_inside
from codex_review.reproduction import go, python, rust
from codex_review.reproduction.programs import find_program, list_program_paths
from codex_review.workspace.workspace import Workspace

_SYSTEM_SEARCH_PATH = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")
_SYSTEM_DIRECTORIES = tuple(map(Path, ("/bin", "/sbin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64")))
"""The sandbox always allows these."""

_PROGRAMS_BY_MANIFEST = {
    ("pyproject.toml", "setup.py", "requirements.txt"): ("python", "python3", "pytest", "uv"),
    ("package.json",): ("node", "npm", "npx", "pnpm", "yarn", "bun"),
    ("go.mod",): ("go",),
    ("Cargo.toml",): ("cargo", "rustc", "rustdoc"),
}
"""Only these programs are searched for, so a command cannot make any other path readable."""

_OFFLINE_ENVIRONMENT = {
    "UV_NO_SYNC": "1",
    "UV_OFFLINE": "1",
    "UV_PYTHON_DOWNLOADS": "never",
    "PIP_NO_INDEX": "1",
    "npm_config_offline": "true",
    "npm_config_update_notifier": "false",
    "npm_config_verify_deps_before_run": "false",  # pnpm 10
    "npm_config_manage_package_manager_versions": "false",  # pnpm 10
    "pnpm_config_offline": "true",
    "pnpm_config_verify_deps_before_run": "false",
    "pnpm_config_pm_on_fail": "ignore",
    "COREPACK_ENABLE_NETWORK": "0",
    "GOPROXY": "off",
    "GOTOOLCHAIN": "local",
    "CARGO_NET_OFFLINE": "true",
}


@dataclass(frozen=True)
class Toolchain:
    readable_paths: tuple[Path, ...]
    environment: dict[str, str]
    """Includes PATH."""
    denied_paths: tuple[Path, ...] = ()
    """Existing entries inside `readable_paths`."""


def find_toolchain(
    workspace: Workspace, copy_directory: Path, command: Sequence[str], cancel_event: threading.Event | None = None
) -> Toolchain:
    """Return what `command` needs to run in `copy_directory`, and create a directory of launchers and caches there.

    Every readable path derives from the user's environment and installed files, never from `command` or the copy.
    Raises OSError if `copy_directory` is not writable.
    """
    working_directory = workspace.root / workspace.working_directory.relative_to(workspace.snapshot_directory)
    working_directory = next(path for path in (working_directory, *working_directory.parents) if path.is_dir())
    state_directory = Path(tempfile.mkdtemp(prefix=".codex-review-", dir=copy_directory))
    environment, paths = dict(_OFFLINE_ENVIRONMENT), list[Path]()
    search_path = [copy_directory / path / ".bin" for path in _list_node_modules(workspace, working_directory)]

    names = _select_program_names(workspace, command)
    if virtual_environment := python.select_environment(workspace, working_directory, command):
        search_path.insert(0, copy_directory / virtual_environment / "bin")
        environment |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(search_path[0].parent))
        names = [name for name in names if name not in ("python", "python3", "pytest")]
    paths += python.list_interpreter_paths(workspace)
    programs = {
        name: path for name in names if (path := find_program(name, working_directory, workspace.user_directories))
    }
    denied_paths: list[Path] = []
    if interpreter := programs.get("python") or programs.get("python3"):
        programs.setdefault("python", interpreter)
        environment |= python.get_external_environment(workspace, interpreter, copy_directory)
        denied_paths += python.list_denied_paths(interpreter)
    if "node" in programs:
        corepack_home = Path(os.environ.get("COREPACK_HOME") or Path.home() / ".cache/node/corepack")
        if (corepack_home / "v1").is_dir():
            environment["COREPACK_HOME"] = str(corepack_home)
            paths += [corepack_home / "v1", corepack_home / "lastKnownGood.json"]
    if "go" in programs and (installation := go.find_installation(programs["go"], working_directory)):
        programs["go"] = installation.executable
        environment |= installation.environment | {"GOCACHE": str(state_directory / "go-build")}
        paths += installation.readable_paths
        if "go" in _list_words(command) or "go.mod" in workspace.list_snapshot_files():
            paths += go.create_build_cache(installation, state_directory / "go-build", cancel_event)
    if "cargo" in programs:
        environment |= rust.BUILD_ENVIRONMENT | {"CARGO_HOME": str(state_directory / "cargo")}
        paths += rust.create_cargo_home(state_directory / "cargo")

    paths += [path for program in programs.values() for path in list_program_paths(program)]
    _write_launchers(programs, state_directory / "bin")
    environment["PATH"] = os.pathsep.join(map(str, [*search_path, state_directory / "bin", *_SYSTEM_SEARCH_PATH]))
    readable_paths = _filter_readable_paths(workspace, paths)
    denied_variants = {variant for path in denied_paths for variant in (path, path.resolve())}
    denied_paths = get_outermost_paths(path for path in denied_variants if is_inside(path, readable_paths))
    return Toolchain(readable_paths, environment, tuple(denied_paths))


def _list_words(command: Sequence[str]) -> set[str]:
    return set(re.findall(r"[\w-]+", " ".join(command)))


def _select_program_names(workspace: Workspace, command: Sequence[str]) -> list[str]:
    """Select the programs of each language that has a manifest in the snapshot or a program in `command`."""
    file_names = {path.rpartition("/")[2] for path in workspace.list_snapshot_files()}
    words = _list_words(command)
    return [
        name
        for manifests, names in _PROGRAMS_BY_MANIFEST.items()
        if file_names.intersection(manifests) or words.intersection(names)
        for name in names
    ]


def _list_node_modules(workspace: Workspace, working_directory: Path) -> list[Path]:
    """Return the relative `node_modules` paths of `working_directory` and its parents, innermost first."""
    relative_path = working_directory.relative_to(workspace.root)
    candidates = (directory / "node_modules" for directory in (relative_path, *relative_path.parents))
    return [path for path in candidates if str(path) in workspace.dependency_paths]


def _write_launchers(programs: dict[str, Path], directory: Path) -> None:
    """Write one script for each program, because the directories of the user's PATH would shadow each other."""
    directory.mkdir()
    for name, program in programs.items():
        (directory / name).write_bytes(os.fsencode(f'#!/bin/sh\nexec {shlex.quote(str(program))} "$@"\n'))
        (directory / name).chmod(0o755)


def _filter_readable_paths(workspace: Workspace, paths: Iterable[Path]) -> tuple[Path, ...]:
    """Omit absent paths, and those that contain the home directory or overlap a private path."""
    private_paths = [*workspace.user_directories, workspace.snapshot_directory.parent, *get_credential_paths()]
    ancestors = {parent for path in (*private_paths, Path.home().resolve()) for parent in (path, *path.parents)}
    real_paths = {path: path.resolve() for path in set(paths) if path.exists()}
    return tuple(
        get_outermost_paths(
            path
            for path, real_path in real_paths.items()
            if real_path not in ancestors
            and not is_inside(real_path, private_paths)
            and not is_inside(path, [*private_paths, *_SYSTEM_DIRECTORIES])
        )
    )

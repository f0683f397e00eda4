"""Selects the Python environment in which a command runs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from codex_review.agents.access_policy import find_denied_entries
from codex_review.filesystem import read_file
from codex_review.reproduction.programs import list_program_paths
from codex_review.reproduction.relocation import contains_install_paths, list_absolute_paths
from codex_review.workspace.dependencies import find_virtual_environments
from codex_review.workspace.workspace import Workspace


def select_environment(workspace: Workspace, working_directory: Path, command: Sequence[str]) -> str | None:
    """Return the root-relative path of the project's virtual environment for `command`, or None if it has none."""
    environments = find_virtual_environments(workspace.root, workspace.dependency_paths)
    active_environment = Path(os.environ.get("VIRTUAL_ENV", "/")).resolve()

    def compute_rank(path: str) -> tuple[int, ...]:
        parent = Path(path).parent
        is_relevant = working_directory.is_relative_to(workspace.root / parent) or any(
            argument == str(parent) or f"{parent}/" in argument for argument in command
        )
        depth = len(parent.parts) if is_relevant else -len(parent.parts)
        return is_relevant, depth, environments[path] == active_environment, path.endswith(".venv")

    return max(environments, key=compute_rank, default=None)


def list_interpreter_paths(workspace: Workspace) -> Iterator[Path]:
    """Yield the paths of each virtual environment's base interpreter. The environment itself is in the copy."""
    for directory in find_virtual_environments(workspace.root, workspace.dependency_paths).values():
        paths = list_program_paths(directory / "bin/python")
        yield from (path for path in paths if not path.is_relative_to(directory))


def list_denied_paths(interpreter: Path) -> Iterator[Path]:
    """Yield the files that may have credentials in the installation of an `interpreter` outside the project."""
    prefix = interpreter.parent.parent
    if (prefix / "pyvenv.cfg").is_file():
        yield from prefix.glob("bin/*activate*", case_sensitive=False)
    for directory in prefix.glob("lib/*/site-packages"):
        entries = find_denied_entries(real_directory := directory.resolve())
        yield from (directory / entry.relative_to(real_directory) for entry in entries if entry.exists())


def get_external_environment(workspace: Workspace, interpreter: Path, copy_directory: Path) -> dict[str, str]:
    """Return the variables for an `interpreter` outside the project, such as that of an activated conda environment.

    Its editable installs cannot be rewritten, so PYTHONPATH lists their directories in `copy_directory`.
    """
    prefix, import_paths = interpreter.parent.parent.resolve(), []
    for directory in prefix.glob("lib/*/site-packages"):
        for file in sorted(file for file in directory.iterdir() if contains_install_paths(str(directory), file.name)):
            for path in map(Path.resolve, list_absolute_paths(read_file(directory, file.name) or b"")):
                import_path = path.parent if file.suffix == ".py" else path  # a finder module lists packages
                if import_path.is_relative_to(workspace.root) and not import_path.joinpath("__init__.py").exists():
                    import_paths.append(str(copy_directory / import_path.relative_to(workspace.root)))
    environment = {"PYTHONPATH": os.pathsep.join(dict.fromkeys(import_paths))} if import_paths else {}
    if (prefix / "pyvenv.cfg").is_file():
        environment |= dict.fromkeys(("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT"), str(prefix))
    return environment

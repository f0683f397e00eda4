"""Creates the sample project: a git repository with one commit and uncommitted changes."""

import os
import subprocess
from pathlib import Path

from codex_review.errors import ReviewError

SAMPLE_DIRECTORY = Path(__file__).with_name("sample")
_GIT_IDENTITY = {"NAME": "codex-review demo", "EMAIL": "demo@example.invalid", "DATE": "2026-01-01T12:00:00Z"}


def create_project(root: Path) -> None:
    _copy_sample_files(SAMPLE_DIRECTORY / "committed", root)
    _run_git(root, "init", "--initial-branch=main")
    _run_git(root, "add", ".")
    _run_git(root, "commit", "--message", "List a customer's orders")
    _copy_sample_files(SAMPLE_DIRECTORY / "uncommitted", root)
    (root / ".env").write_text("GATEWAY_URL=https://gateway.example\n")


def _copy_sample_files(source_directory: Path, root: Path) -> None:
    """Copy each file to `root` without its .txt suffix, which stops linters from reporting the intentional bugs."""
    for source_path in source_directory.rglob("*.txt"):
        target_path = root / source_path.relative_to(source_directory).with_suffix("")
        target_path.parent.mkdir(parents=True, exist_ok=True)
        target_path.write_bytes(source_path.read_bytes())


def _run_git(root: Path, *arguments: str) -> None:
    environment = {
        f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _GIT_IDENTITY.items()
    }
    environment |= {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    try:
        subprocess.run(["git", *arguments], cwd=root, env=environment, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise ReviewError(f"The demo needs git to set up its sample project: {error}") from error

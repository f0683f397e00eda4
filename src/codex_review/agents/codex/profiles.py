"""Validates and locates Codex's config profiles."""

import os
import re
from pathlib import Path

from codex_review.agents.registry import CODEX


def validate_profile(profile: str) -> str:
    """Return `profile`. Raises ValueError if it is unsafe as a file name or a command-line argument."""
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]*", profile):
        raise ValueError("expected letters, digits, _ and -, with no leading -")
    return profile


def get_profile_path(profile: str) -> Path:
    return CODEX.get_config_directory() / f"{profile}.config.toml"


def describe_missing_profile(profile: str | None) -> tuple[str, str] | None:
    """Return a cause and a remedy if `profile` has no file. Codex itself silently ignores a missing profile."""
    if not profile or (path := get_profile_path(profile)).is_file():
        return None
    if path.parent.exists() and not os.access(path.parent, os.X_OK):
        return f"Cannot read {path.parent}, which contains Codex's profiles.", "Fix its permissions."
    return f"Codex has no profile named {profile}.", f"Create {path}, or start a review without that profile."

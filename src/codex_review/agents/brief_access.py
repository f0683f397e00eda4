"""Lets an interactive session read the implementation brief, in the CLIs that grant access by directory."""

import json
import os
from pathlib import Path

from codex_review.errors import InvalidInputError


def build_gemini_options(brief_file: Path) -> list[str]:
    if "," in str(brief_file.parent):
        raise InvalidInputError(
            f"Gemini CLI cannot be given access to {brief_file.parent}, because it splits the path at the comma. "
            "--print prints the brief instead."
        )
    return ["--include-directories", str(brief_file.parent)]


def build_opencode_environment(brief_file: Path) -> dict[str, str]:
    """Add a rule to the user's OPENCODE_PERMISSION, whose other rules still apply. The last matching rule wins."""
    try:
        permissions = json.loads(os.environ.get("OPENCODE_PERMISSION") or "{}")
        rules = permissions.get("external_directory", {})
        rules = {"*": rules} if isinstance(rules, str) else rules
        permissions["external_directory"] = {**rules, f"{brief_file.parent}/*": "allow"}
    except ValueError, TypeError, AttributeError:
        raise InvalidInputError("OPENCODE_PERMISSION is not a JSON object of permission rules.") from None
    return {"OPENCODE_PERMISSION": json.dumps(permissions)}

"""Removes this machine's directories from Markdown that is published."""

import re
from pathlib import Path

from codex_review.debate.scope import Scope
from codex_review.storage.review_store import get_reviews_directory

_MIN_PART_COUNT = 3
"""A top-level directory, such as /app, identifies no user and is often a URL path too."""


def replace_local_paths(scope: Scope, markdown: str) -> str:
    """Replace the project root with ".", the home directory with "~" and other local directories with "…"."""
    replacements = {Path(path).parent: "…" for path in scope.exposed_paths if Path(path).is_absolute()}
    replacements |= {get_reviews_directory(): "…", Path.home(): "~", Path.home().resolve(): "~", Path(scope.root): "."}
    for directory in sorted(replacements, key=lambda path: len(path.parts), reverse=True):
        if len(directory.parts) >= _MIN_PART_COUNT:
            # Escaping can put a backslash before any character.
            pattern = "".join(rf"\\?{re.escape(character)}" for character in str(directory))
            markdown = re.sub(rf"(?<![\w.]){pattern}(?![^\W_]|-|\\?_\w)", replacements[directory], markdown)
    return markdown

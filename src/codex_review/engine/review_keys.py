"""The digests by which reviews are compared. Neither depends on a commit ID or a commit message."""

import hashlib
import json
from pathlib import Path

from codex_review.debate.events import Started
from codex_review.redaction import sanitize_text
from codex_review.workspace.workspace import Workspace

_TEMPLATE_DIRECTORY = Path(__file__).with_name("templates")


def compute_options_key(start: Started, workspace: Workspace) -> str:
    """Return a digest of the prompts' inputs that are not part of the change. It is equal from push to push."""
    return _compute_digest(
        start.settings.model_dump(mode="json", include={"local", "codex", "contracts", "language", "run_tests"}),
        start.task,
        "" if start.context == sanitize_text(workspace.describe_project()) else start.context,
        start.plan,
        start.scope.exposed_paths,
        workspace.hash_exposed_files(),
        workspace.exclude_patterns,
        workspace.collect_unchanged_instructions(),
        {path.name: path.read_text(encoding="utf-8") for path in _TEMPLATE_DIRECTORY.glob("*.md")},
    )


def compute_content_key(start: Started, workspace: Workspace) -> str:
    """Return a digest of the options, the base and the snapshot. Reviews with equal keys are interchangeable."""
    return _compute_digest(
        start.options_key,
        start.mode,
        start.context,
        start.reading_plan is None,
        # The round limits affect the result but no blind prompt, so a change of them does not end a chain.
        start.settings.max_rounds,
        start.settings.contract_rounds,
        workspace.describe_content(),
    )


def _compute_digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

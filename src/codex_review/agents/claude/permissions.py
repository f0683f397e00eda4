"""Translates the access policy into Claude Code's permission options."""

from collections.abc import Sequence
from pathlib import Path

from codex_review.agents.access_policy import (
    AccessPolicy,
    expand_deny_paths,
    get_outermost_paths,
    get_private_paths,
    is_inside,
)
from codex_review.agents.protocol import AgentConfig
from codex_review.agents.registry import CLAUDE
from codex_review.filesystem import write_file_atomically

PERMISSIONS = {
    "blockReadsOutsideWorkingDirectories": True,
    # Only --add-dir counts as a working directory then, not the additionalDirectories of any settings file.
    "blockFileToolReadsOutsideWorkingDirectories": True,
}
_MANAGED_DIRECTORIES = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")


def build_access_options(config: AgentConfig, policy: AccessPolicy) -> list[str]:
    options = ["--add-dir", *map(str, policy.readable_paths), "--disallowedTools", *_build_deny_rules(config, policy)]
    # Claude Code refuses this option if an administrator manages MCP servers. --safe-mode disables those too.
    if not any(Path(directory, "managed-mcp.json").is_file() for directory in _MANAGED_DIRECTORIES):
        options.append("--strict-mcp-config")
    return options


def build_interactive_options(readable_file: Path) -> list[str]:
    return ["--allowedTools", _format_read_rule(readable_file)]


def override_parent_ignore_files(config: AgentConfig) -> None:
    """Make Grep search the whole snapshot, even below a directory whose `.gitignore` or `.ignore` matches it."""
    review_directory = config.access.root.parent
    if review_directory.parent == config.reviews_directory:
        ignore_file = review_directory / ".rgignore"  # takes precedence over the other ignore files
        if not ignore_file.exists():
            write_file_atomically(ignore_file, b"!*\n")


def _build_deny_rules(config: AgentConfig, policy: AccessPolicy) -> list[str]:
    """Deny Claude Code's config directory, which PERMISSIONS exempts. The other rules are defense in depth.

    A large tool result is stored in `projects/<cwd>/<session>/tool-results`, which must stay readable.
    PERMISSIONS blocks the directories of other projects.
    """
    config_directory = CLAUDE.get_config_directory()
    projects_directory = config_directory / "projects"
    allowed_paths = [*policy.readable_paths, projects_directory]
    denied_paths = [
        *policy.denied_paths,
        *expand_deny_paths(config_directory, allowed_paths),
        *(path for path in get_private_paths(config) if not _contains_any(path, allowed_paths)),
    ]
    return [
        *map(_format_read_rule, get_outermost_paths(denied_paths)),
        _format_read_rule(projects_directory, "/**/*.jsonl"),
        _format_read_rule(projects_directory, "/*/memory"),
        _format_read_rule(config.reviews_directory, "/*/*.*"),
    ]


def _format_read_rule(path: Path, glob_suffix: str = "") -> str:
    """Return the permission rule that matches `path` followed by `glob_suffix`.

    No escape syntax works in both the file tools and the search tools, so each special character becomes `?`.
    """
    pattern = "".join("?" if character in "[]{}()*\\" or character < " " else character for character in str(path))
    return f"Read(/{pattern[:-1] + '?' if pattern.endswith(' ') else pattern}{glob_suffix})"


def _contains_any(directory: Path, paths: Sequence[Path]) -> bool:
    return any(is_inside(path, [directory]) for path in paths)

"""Parses and matches the `paths:` front matter of a file in .claude/rules."""

import re
from collections.abc import Sequence
from contextlib import suppress

from pathspec import GitIgnoreSpec

MAX_PATTERN_COUNT = 1000
_FRONT_MATTER = re.compile(r"---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_PATHS_VALUE = re.compile(r"^paths[ \t]*:(.*(?:\n(?:[ \t#\]-].*)?$)*)", re.MULTILINE)
_COMMENT_OR_LIST_MARKER = re.compile(r"(?<!\S)#.*|^[ \t]*- ", re.MULTILINE)
_LIST_ITEM = re.compile(r"(?:\{[^\n{}]*(?:\{[^\n{}]*\}[^\n{}]*)*\}|[^,\n])+")
_INNERMOST_BRACES = re.compile(r"\{([^{}]*)\}")
_GLOB_SYNTAX = re.compile(r"\[.*\]|\\.|[*?/]")


def split_front_matter(text: str) -> tuple[list[str], str]:
    """Return the `paths:` patterns of `text`, and its body. Without patterns, a rule applies to every file."""
    front_matter = _FRONT_MATTER.match(text)
    if not front_matter:
        return [], text
    # Not a YAML parser: Claude Code also accepts unquoted globs such as `**/*.ts`, which are invalid YAML.
    paths_match = _PATHS_VALUE.search(front_matter[1])
    value = _COMMENT_OR_LIST_MARKER.sub("", paths_match[1]).strip() if paths_match else ""
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1]
    patterns = [pattern for item in _LIST_ITEM.findall(value) if (pattern := item.strip(" \t\"'"))]
    return [] if set(patterns) == {"**"} else patterns, text[front_matter.end() :].strip()


def matches_any_path(patterns: Sequence[str], lowercase_paths: Sequence[str]) -> bool:
    """Match as Claude Code does: gitignore syntax, ignoring case, with braces expanded and a trailing `/**` removed."""
    spec = GitIgnoreSpec([])
    literals = set()
    for pattern in _expand_braces(patterns):
        pattern = pattern.lower().removesuffix("/**")
        with suppress(ValueError, re.error):  # An invalid pattern matches nothing.
            spec += GitIgnoreSpec.from_lines([pattern])
        if not pattern.startswith("!"):
            literals.add(max(_GLOB_SYNTAX.split(pattern), key=len))
    # The substring test is much faster than `match_file`, and excludes most paths.
    return any(spec.match_file(path) for literal in literals for path in lowercase_paths if literal in path)


def _expand_braces(patterns: Sequence[str]) -> list[str]:
    expanded: list[str] = []
    pending = list(reversed(patterns))
    while pending and len(expanded) < MAX_PATTERN_COUNT:
        pattern = pending.pop()
        if braces := _INNERMOST_BRACES.search(pattern):
            prefix, suffix = pattern[: braces.start()], pattern[braces.end() :]
            pending += [prefix + option.strip() + suffix for option in braces[1].split(",")]
        else:
            expanded.append(pattern)
    return expanded

"""The patterns of `--exclude`: gitignore syntax, relative to the project's root."""

__lazy_modules__ = ["pathspec"]

import operator
import re
from collections.abc import Collection, Iterable
from functools import reduce

from pathspec import GitIgnoreSpec

from codex_review.errors import InvalidInputError

EXCLUDED_REASON = "excluded by --exclude or the exclude setting"


class ExcludePatterns:
    """`path in patterns` tests a root-relative path. A later pattern overrides an earlier one."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        self.patterns = list(reversed(dict.fromkeys(reversed(list(patterns)))))
        self._spec = reduce(operator.add, map(_compile_pattern, self.patterns)) if self.patterns else None

    def __contains__(self, path: str) -> bool:
        return self._spec is not None and self._spec.match_file(path)


def find_unmatched_patterns(patterns: Iterable[str], paths: Collection[str]) -> list[str]:
    """Return the `patterns` that match none of `paths`. A negated pattern matches the paths that it includes."""
    specs = {pattern: _compile_pattern(pattern) for pattern in patterns}
    return [pattern for pattern, spec in specs.items() if all(spec.check_file(path).include is None for path in paths)]


def _compile_pattern(pattern: str) -> GitIgnoreSpec:
    message = f"The exclude pattern {pattern!r} is not a valid gitignore pattern."
    if pattern.startswith("../"):
        raise InvalidInputError(f"{message} Patterns are relative to the project's root.")
    try:
        # Shell completion writes `./docs`, which git would never match.
        spec = GitIgnoreSpec.from_lines([pattern[1:] if pattern.startswith("./") else pattern])
    except (ValueError, re.error) as error:
        raise InvalidInputError(message) from error
    if all(compiled.include is None for compiled in spec.patterns):  # blank, a comment, or an unclosed bracket
        raise InvalidInputError(message)
    return spec

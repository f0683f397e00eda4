"""Orders the files of a scope so that related ones are adjacent."""

import re
from collections import defaultdict
from collections.abc import Iterable

_TEST_STEM = re.compile(r"test_(.+)|(.+)(?:[._-](?:test|spec)|Tests?|Spec)")


def group_related_files(paths: Iterable[str]) -> list[list[list[str]]]:
    """Return one list of groups for each directory. A group is a file, followed by its tests from any directory."""
    parts = {path: _split_path(path) for path in sorted(paths)}
    tested_stems = {
        path: match[1] or match[2] for path, (_, stem) in parts.items() if (match := _TEST_STEM.fullmatch(stem))
    }
    sources: dict[tuple[str, str], str] = {}
    for path, (directory, stem) in parts.items():
        if path not in tested_stems:
            for suffix in _list_directory_suffixes(directory):
                sources.setdefault((suffix, stem), path)
    groups = {path: [path] for path in parts}
    for path, stem in tested_stems.items():
        # Among the sources with that stem, the one whose directory shares the longest suffix with the test's.
        candidates = (sources.get((suffix, stem)) for suffix in _list_directory_suffixes(parts[path][0]))
        if source := next(filter(None, candidates), None):
            groups[source] += groups.pop(path)
    groups_by_directory = defaultdict(list)
    for path, group in groups.items():
        groups_by_directory[parts[path][0]].append(group)
    return [groups_by_directory[name] for name in sorted(groups_by_directory, key=lambda name: name.split("/"))]


def _split_path(path: str) -> tuple[str, str]:
    """Return the directory, and the base name without its last extension."""
    directory, _, name = path.rpartition("/")
    return directory, name.rpartition(".")[0] or name


def _list_directory_suffixes(directory: str) -> list[str]:
    """For `a/b`, return `a/b`, `b` and the empty string."""
    names = directory.split("/")
    return ["/".join(names[index:]) for index in range(len(names) + 1)]

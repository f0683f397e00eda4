"""Computes the paths that an agent may read during one turn, and the paths inside those that it may not."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from codex_review.agents.failures import create_failure
from codex_review.agents.protocol import AgentConfig
from codex_review.agents.registry import get_config_directories
from codex_review.filesystem import read_file
from codex_review.workspace.secret_names import is_secret

MAX_DEPENDENCY_DIRECTORY_COUNT = 32
"""Each path is a mount in Codex's sandbox, which is rebuilt for every command."""
MAX_DEPENDENCY_BYTES = 50_000
"""Codex passes its whole profile to its sandbox as one argument, which Linux limits to 128 KB."""
_BYTES_PER_ENTRY = 80

_BUILD_CACHE_NAMES = (".cache", ".vite", ".vite-temp", ".prisma")
_TOOL_CREDENTIAL_NAMES = (".git", ".bundle", "auth.json")
"""Source installs, Bundler and Composer keep repository and registry credentials under these names."""
_URL_WITH_CREDENTIALS = re.compile(rb"https?://[^/\s\"]+@")
_PACKAGE_STORE_NAMES = (".pnpm", ".store", ".bin")

# Some versions of Codex accept a deny entry that contains a line break, and leave the file readable.
_UNSUPPORTED_CHARACTER = re.compile("[\x00-\x1f\ud800-\udfff]")

_CREDENTIAL_NAMES = (
    ".aws", ".azure", ".claude.json", ".config/gcloud", ".config/gh", ".docker", ".git-credentials", ".gnupg",
    ".kube", ".netrc", ".npmrc", ".pypirc", ".ssh",
)  # fmt: skip


@dataclass(frozen=True)
class AccessPolicy:
    readable_paths: tuple[Path, ...]
    denied_paths: tuple[Path, ...]
    """Build caches and secret-like entries of the dependency directories in `readable_paths`. They need not exist."""


def compute_access_policy(config: AgentConfig, excluded_directories: Sequence[Path] = ()) -> AccessPolicy:
    """Allow the snapshot, the input files and each dependency directory whose private entries can be denied.

    Dependency directories inside `excluded_directories`, and those that exceed a limit, are omitted.
    """
    access = config.access
    readable_paths = list(dict.fromkeys([access.root, *access.input_directories]))
    validate_paths(config, readable_paths)
    private_paths = [Path.home().resolve(), *get_private_paths(config)]
    private_ancestors = {ancestor for path in private_paths for ancestor in (path, *path.parents)}
    candidates = [
        directory
        for directory in access.dependency_directories
        if directory not in private_ancestors and not is_inside(directory, excluded_directories)
    ]
    denied_paths: list[Path] = []
    remaining_bytes = MAX_DEPENDENCY_BYTES
    for directory in _sort_by_priority(get_outermost_paths(candidates))[:MAX_DEPENDENCY_DIRECTORY_COUNT]:
        try:
            entries = find_denied_entries(directory)
        except OSError:
            continue
        paths = [directory, *entries]
        entry_bytes = estimate_profile_bytes(paths)
        if entry_bytes <= remaining_bytes and not any(_UNSUPPORTED_CHARACTER.search(str(path)) for path in paths):
            remaining_bytes -= entry_bytes
            readable_paths.append(directory)
            denied_paths += entries
    return AccessPolicy(tuple(readable_paths), tuple(denied_paths))


def get_private_paths(config: AgentConfig) -> list[Path]:
    """Return the user's directories, the stored reviews, every backend's config directory, and credential stores."""
    return [*config.access.user_directories, config.reviews_directory, *get_credential_paths()]


def get_credential_paths() -> list[Path]:
    """Return every backend's config directory and the credential stores in the home directory."""
    return [*get_config_directories(), *((Path.home() / name).resolve() for name in _CREDENTIAL_NAMES)]


def validate_paths(config: AgentConfig, paths: Iterable[Path]) -> None:
    """Raise AgentFailure if a sandbox rule cannot express one of `paths`."""
    for path in paths:
        if _UNSUPPORTED_CHARACTER.search(str(path)):
            detail = f"the path {str(path)!r} contains a control character or is not valid UTF-8"
            raise create_failure(config.settings.program, "sandbox", detail, remedy="Rename it.")


def is_inside(path: Path, directories: Iterable[Path]) -> bool:
    parts = path.parts  # much faster than is_relative_to, and this runs between turns
    return any(parts[: len(directory.parts)] == directory.parts for directory in directories)


def get_outermost_paths(paths: Iterable[Path]) -> list[Path]:
    outermost_paths: list[Path] = []
    for path in sorted(paths, key=lambda path: path.parts):
        if not is_inside(path, outermost_paths[-1:]):
            outermost_paths.append(path)
    return outermost_paths


def expand_deny_paths(path: Path, allowed_paths: Sequence[Path]) -> Iterator[Path]:
    """Yield paths that cover `path` except for `allowed_paths`. The CLIs give deny rules precedence."""
    if not any(is_inside(allowed_path, [path]) for allowed_path in allowed_paths):
        yield path
    elif path not in allowed_paths:
        try:
            children = sorted(path.iterdir())
        except FileNotFoundError:
            return
        except OSError:  # its entries cannot be listed, so all of it is denied
            yield path
            return
        for child in children:
            if not child.is_symlink():  # a denial would apply to the symlink's target
                yield from expand_deny_paths(child, allowed_paths)


def estimate_profile_bytes(paths: Iterable[Path]) -> int:
    return sum(len(os.fsencode(path)) + _BYTES_PER_ENTRY for path in paths)


def _sort_by_priority(directories: Iterable[Path]) -> list[Path]:
    """Sort by depth and interleave the base names, so that many `node_modules` do not displace a `site-packages`."""
    name_counts: Counter[str] = Counter()
    ranks = {}
    for directory in sorted(directories, key=lambda path: len(path.parts)):
        name_counts[directory.name] += 1
        ranks[directory] = name_counts[directory.name]
    return sorted(ranks, key=ranks.__getitem__)


def find_denied_entries(directory: Path) -> list[Path]:
    """Return the entries of `directory` that may contain the user's secrets.

    The usual build caches are included even if absent, because a development server can create one during a turn.
    Raises OSError if `directory` cannot be listed or has been replaced by a symbolic link.
    """
    if directory.resolve() != directory:
        raise NotADirectoryError(directory)
    has_tool_state = directory.name == "node_modules"
    names = {
        name
        for name in (path.name for path in directory.iterdir())
        if is_secret(name) or (has_tool_state and name.startswith(".") and name not in _PACKAGE_STORE_NAMES)
    }
    # A symlink target outside `directory` is either already unreadable or explicitly allowed.
    entries = [directory / name for name in names.union(_BUILD_CACHE_NAMES)]
    entries += _find_nested_private_entries(directory, directory.stat().st_mtime_ns)
    targets = (entry.resolve() if entry.is_symlink() else entry for entry in entries)
    return get_outermost_paths(target for target in targets if target != directory and is_inside(target, [directory]))


@lru_cache(maxsize=4 * MAX_DEPENDENCY_DIRECTORY_COUNT)
def _find_nested_private_entries(directory: Path, _mtime_ns: int) -> list[Path]:
    """Search all of `directory`, once for each `_mtime_ns`, because that takes too long to repeat for every turn.

    Only dotfiles count as secret-like here: the keys and certificates that packages ship are test fixtures.
    """
    entries = []
    for parent, subdirectories, files in os.walk(directory):
        cache_names = _BUILD_CACHE_NAMES if parent.endswith("/node_modules") else ()
        private_names = {
            name
            for name in (*subdirectories, *files)
            if name in _TOOL_CREDENTIAL_NAMES
            or (name[0] == "." and (name in cache_names or is_secret(name)))
            or (name == "direct_url.json" and _URL_WITH_CREDENTIALS.search(read_file(Path(parent), name) or b""))
        }
        entries += [Path(parent, name) for name in private_names]
        subdirectories[:] = [name for name in subdirectories if name not in private_names and name != "__pycache__"]
    return entries

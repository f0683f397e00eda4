"""Identifies the files in scope that a page only names. An exemption must hold before and after the change."""

import re
from collections.abc import Mapping, Sequence

from codex_review.git.object_store import ABSENT_MODE, FileChange, ObjectStore

_LOCK_FILE_NAMES = frozenset({
    ".terraform.lock.hcl", "Cargo.lock", "Cartfile.resolved", "Chart.lock", "Gemfile.lock", "Gopkg.lock",
    "MODULE.bazel.lock", "Manifest.toml", "Package.resolved", "Pipfile.lock", "Podfile.lock", "bun.lock",
    "cabal.project.freeze", "composer.lock", "conan.lock", "conda-lock.yml", "deno.lock", "flake.lock", "go.sum",
    "go.work.sum", "gradle.lockfile", "mix.lock", "npm-shrinkwrap.json", "package-lock.json", "packages.lock.json",
    "paket.lock", "pdm.lock", "pixi.lock", "pnpm-lock.yaml", "poetry.lock", "pubspec.lock", "pylock.toml",
    "renv.lock", "stack.yaml.lock", "uv.lock", "yarn.lock",
})  # fmt: skip
_MINIFIABLE_SUFFIXES = (".js", ".mjs", ".cjs", ".css")
_MINIFIED_NAME = re.compile(r"[.-]min\.([mc]?js|css)\Z|\.([mc]?js|css)\.map\Z")
_MIN_MINIFIED_LINE_BYTES = 500
_MIN_BUNDLE_BYTES = 30_000
_COMMENT_PREFIXES = (b"/*", b"*", b"//")


def find_optional_files(
    changes: Sequence[FileChange], contents: Mapping[str, bytes], store: ObjectStore, base_commit: str | None
) -> dict[str, str]:
    """Return the reason for each optional path. `contents` has the blobs of `changes` by ID."""
    paths = {path for change in changes for path in (change.old_path, change.path)}
    attributes = store.read_attribute("linguist-generated", base_commit, paths) if base_commit else {}
    optional_files = {}
    for change in changes:
        versions = [
            (path, contents.get(entry.id, b""))
            for path, entry in ((change.old_path, change.old), (change.path, change.new))
            if entry.mode != ABSENT_MODE
        ]
        if not versions:
            continue
        if change.old == change.new:
            optional_files[change.path] = "renamed without changes"
        elif all(path.rpartition("/")[2] in _LOCK_FILE_NAMES for path, _ in versions):
            optional_files[change.path] = "lock file"
        elif all(attributes.get(path) in ("set", "true") for path, _ in versions):
            optional_files[change.path] = "generated file"
        elif all(_is_minified(path, content) for path, content in versions):
            optional_files[change.path] = "minified file"
    return optional_files


def _is_minified(path: str, content: bytes) -> bool:
    """Without a name such as `*.min.js`, only a large script or style sheet with no ordinary line of code counts."""
    has_minified_name = bool(_MINIFIED_NAME.search(path))
    if not has_minified_name and not (path.endswith(_MINIFIABLE_SUFFIXES) and len(content) >= _MIN_BUNDLE_BYTES):
        return False
    lines = [line for line in map(bytes.strip, content.splitlines()) if line]
    long_line_count = sum(len(line) >= _MIN_MINIFIED_LINE_BYTES for line in lines)
    short_line_count = sum(
        len(line) < _MIN_MINIFIED_LINE_BYTES and not line.startswith(_COMMENT_PREFIXES) for line in lines
    )
    return long_line_count > 0 and short_line_count <= (long_line_count if has_minified_name else 0)

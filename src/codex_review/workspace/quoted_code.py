"""Finds quoted code in the reviewed content, and in the other branches and worktrees of the repository."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from codex_review.debate.scope import Citation
from codex_review.filesystem import decode_text, read_file
from codex_review.git.command import Git
from codex_review.workspace.citation_checker import CHANGED_NOTE, REMOVED_NOTE, UNAVAILABLE_NOTE
from codex_review.workspace.quote_search import SourceText, build_quote_variants
from codex_review.workspace.snapshot import redact_snapshot_file
from codex_review.workspace.workspace import Workspace

_RENAME_PATTERN = re.compile(r"^rename from (.+)$", re.MULTILINE)


def cites_existing_code(citation: Citation) -> bool:
    """False for an unverified citation, and for one that quotes removed or changed code."""
    is_outdated = any(note in citation.note for note in (REMOVED_NOTE, CHANGED_NOTE, UNAVAILABLE_NOTE))
    return citation.state == "verified" and not is_outdated


class QuoteLocator:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def locate_quote(self, path: str | None, line: int | None, quote: str | None) -> Citation | None:
        """Return the citation of `quote` in the reviewed content of `path`, or of the file that it was renamed to."""
        if not (path and quote):
            return None
        if path not in self._workspace.content.paths:
            path = self._renamed_paths.get(path, path)
        citation = self._workspace.citations.check_citation(path, line, quote)
        return citation if citation.path == path and cites_existing_code(citation) else None

    @cached_property
    def _renamed_paths(self) -> dict[str, str]:
        content = self._workspace.content
        return {
            match[1]: path for path in content.scope_paths if (match := _RENAME_PATTERN.search(content.read_diff(path)))
        }


def is_quote_in_repository(root: Path, path: str, quote: str) -> bool:
    """Return whether `path` contains `quote` in any worktree, index, stash, or local or remote-tracking branch."""
    extension = Path(path).suffix.lower()
    for content in _read_file_versions(root, path):
        text = SourceText(extension, decode_text(redact_snapshot_file(content)).split("\n"))
        if any(text.find_quote(variant, 0) is not None for variant in build_quote_variants(extension, quote)):
            return True
    return False


def _read_file_versions(root: Path, path: str) -> Iterator[bytes]:
    git = Git(root)
    if git.find_common_directory() is None:
        yield read_file(root, path) or b""
        return
    fields = git.get_null_separated_fields("worktree", "list", "--porcelain", "-z")
    worktrees = [Path(field.removeprefix("worktree ")).resolve() for field in fields if field.startswith("worktree ")]
    yield from (read_file(worktree, path) or b"" for worktree in dict.fromkeys((root, *worktrees)))
    branches = git.get_output("for-each-ref", "--format=%(objectname)", "refs/heads", "refs/remotes").split()
    stashes = git.get_output("stash", "list", "--format=%H").split()
    # The empty revision is the index. The third parent of a stash has its untracked files.
    revisions = ("", *branches, *stashes, *(f"{stash}^3" for stash in stashes))
    names = "".join(f"{revision}:{path}\n" for revision in revisions)
    output = git.get_output("cat-file", "--batch-check=%(objecttype) %(objectname)", stdin=os.fsencode(names))
    for blob_id in set(re.findall(r"^blob (\w+)$", output, re.MULTILINE)):
        yield git.get_bytes("cat-file", "blob", blob_id)

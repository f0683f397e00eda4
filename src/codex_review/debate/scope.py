"""The scope of a review, and a citation of its content. The journal stores both."""

from typing import Literal

from codex_review.debate.base import FrozenModel
from codex_review.forges import ForgeName

ScopeKind = Literal["uncommitted", "staged", "branch", "commit", "pr", "paths", "plan", "recheck"]


class Scope(FrozenModel):
    """Paths in `files`, `hidden_files` and `excluded_files` are relative to `root`."""

    kind: ScopeKind
    label: str
    """The text for the header and the report, such as "feature/refunds vs main"."""
    root: str
    """The real path of the user's repository or directory."""
    working_directory: str = "."
    base: str | None = None
    head: str | None = None
    files: tuple[str, ...] = ()
    hidden_files: tuple[str, ...] = ()
    excluded_files: dict[str, str] = {}  # noqa: RUF012
    """Changed paths that are not reviewed, each with the reason."""
    exposed_paths: tuple[str, ...] = ()
    """Relative to `root` if inside it, else absolute."""
    unreviewed_commits: tuple[str, ...] = ()
    """The IDs of the branch's commits that a review of only the uncommitted work omits, newest first."""
    branch: str | None = None
    """The checked-out branch. None for a detached HEAD, a pull request or a directory outside git."""
    pull_request_number: int | None = None
    """The number of the pull request or merge request on `forge`. Both have the kind "pr"."""
    forge: ForgeName | None = None


class Citation(FrozenModel):
    """The checked location of a finding or position, with an excerpt of the reviewed content."""

    state: Literal["verified", "unverified", "none"] = "none"
    path: str | None = None
    line: int | None = None
    note: str = ""
    """The reason why `state` is "unverified", or a remark that `line` was corrected or is a removed line."""
    first_line: int = 1
    code: str = ""
    """The lines around `line`, starting at `first_line`."""
    diff: str = ""
    """The part of the diff around `line`, starting with an @@ header."""

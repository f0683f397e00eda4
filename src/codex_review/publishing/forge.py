"""What publishing needs from GitHub or GitLab. An implementation translates API calls and has no rules of its own.

Every method raises ReviewError with the cause. None retries a write, because the server may have applied it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from codex_review.forges import ForgeName as ForgeName

MAX_BODY_LENGTH = 65_536


@dataclass(frozen=True)
class RequestReference:
    """The value of `--pr` or `--mr`."""

    forge_name: ForgeName
    number: int


@dataclass(frozen=True)
class Request:
    """A pull request or merge request."""

    number: int
    label: str
    """Such as "pull request #7" or "merge request !7"."""
    url: str
    state: Literal["open", "closed", "merged"]
    head_commit: str


@dataclass(frozen=True)
class ChangedFile:
    path: str
    old_path: str
    """Equal to `path` unless the file is renamed."""
    patch: str
    """The hunks, starting at the first @@ header. Empty if the forge has none, as for a binary or large file."""


@dataclass(frozen=True)
class DiffLine:
    """A line in a hunk. An added line has no `old_number`, and a removed line has no `new_number`."""

    old_number: int | None
    new_number: int | None


@dataclass(frozen=True)
class InlineComment:
    """A new thread on the lines from `first_line` to `last_line`, which are in one hunk of `file`.

    The two differ only for a suggestion, and then both have a `new_number`. A forge that attaches a comment to a
    single line uses `last_line`.
    """

    file: ChangedFile
    first_line: DiffLine
    last_line: DiffLine
    body: str


@dataclass(frozen=True)
class PostedComment:
    """A top-level comment, or the first comment of a thread, that the authenticated user wrote."""

    id: str
    """The forge's ID for `update_summary` or, if `is_inline`, for `resolve_thread`."""
    body: str
    is_inline: bool
    is_resolved: bool = False


class Forge(Protocol):
    """The constructor takes the repository's root. The other methods take a request that `find_request` returned."""

    @property
    def name(self) -> ForgeName: ...

    def find_request(self, number_or_branch: int | str) -> Request | None:
        """Query the request with that number, or the one of that local branch, preferring an open one.

        Return None only if the branch has no request.
        """

    def list_files(self, request: Request) -> list[ChangedFile]: ...

    def list_own_comments(self, request: Request) -> list[PostedComment]:
        """Return the comments of the authenticated user only, oldest first."""

    def post_comments(self, request: Request, comments: Sequence[InlineComment]) -> None:
        """Post `comments` on `request.head_commit`, within the forge's rate limits."""

    def create_summary(self, request: Request, body: str) -> None: ...

    def update_summary(self, request: Request, comment_id: str, body: str) -> None: ...

    def resolve_thread(self, request: Request, thread_id: str) -> None: ...

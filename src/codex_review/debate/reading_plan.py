"""The pages that both agents must read. It is stored in the journal; the pages' marker codes are not."""

from pydantic import Field

from codex_review.debate.base import FrozenModel


class Page(FrozenModel):
    number: int
    """Starts at 1."""
    files: tuple[str, ...]
    """The files in scope of which the page has all or a part."""
    shard: int = Field(default=0, ge=0, lt=100_000)
    """The index of the blind conversation that reads the page."""


class ReadingPlan(FrozenModel):
    pages: tuple[Page, ...] = ()
    optional_files: dict[str, str] = Field(default_factory=dict)
    """The files in scope that a page only names, each with the reason, such as "lock file"."""
    inherited_files: tuple[str, ...] = ()
    """The files in scope without a page, because both agents read the same diff in an earlier review of the chain."""
    removed_files: tuple[str, ...] = ()
    """The files of the previous review that are no longer in scope. One that was reverted has a page."""
    has_changed_optional_file: bool = False
    """True if the diff of one of `optional_files` differs from that in the previous review."""

    @property
    def shard_count(self) -> int:
        return max((page.shard for page in self.pages), default=0) + 1

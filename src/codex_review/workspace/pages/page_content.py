"""The listings of a scope, from which its pages and its reading plan are made."""

from collections.abc import Set
from dataclasses import dataclass, field

from codex_review.debate.reading_plan import Page, ReadingPlan
from codex_review.text import replace_control_characters
from codex_review.workspace.pages.layout import assign_shards, lay_out_pages
from codex_review.workspace.pages.listing import FileListing
from codex_review.workspace.pages.page_set import PageSet


@dataclass(frozen=True)
class PageContent:
    listings: list[FileListing] = field(default_factory=list)
    optional_files: dict[str, str] = field(default_factory=dict)

    def save_pages(self, page_set: PageSet, inherited_files: Set[str] = frozenset()) -> ReadingPlan:
        """Replace the pages in `page_set` with those of the files that are not in `inherited_files`."""
        listings = [listing for listing in self.listings if listing.path not in inherited_files]
        pages = lay_out_pages(listings, self.optional_files)
        page_set.save_pages(pages)
        page_files = [tuple(replace_control_characters(path) for path, _ in page if path) for page in pages]
        return ReadingPlan(
            pages=tuple(
                Page(number=index + 1, files=page_files[index], shard=shard)
                for index, shard in enumerate(assign_shards(page_files))
            ),
            optional_files={replace_control_characters(path): reason for path, reason in self.optional_files.items()},
            inherited_files=tuple(
                replace_control_characters(listing.path) for listing in self.listings if listing.path in inherited_files
            ),
        )

"""Distributes file listings over pages, and pages over shards."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from codex_review.workspace.pages.listing import FileListing, escape_invisible_characters
from codex_review.workspace.pages.ordering import group_related_files

MAX_PAGE_BYTES = 30_000
MAX_PAGE_LINE_COUNT = 1_500
MAX_SHARD_PAGE_COUNT = 4
# The reserve is for the markers, the title, and the two lines around the names of the optional files.
_BODY_BYTES = MAX_PAGE_BYTES - 600
_BODY_LINE_COUNT = MAX_PAGE_LINE_COUNT - 8
_MAX_OPTIONAL_NAME_COUNT = 100


class Section(NamedTuple):
    """A file's part of one page."""

    path: str | None
    """None for the names of the optional files."""
    text: str


class _Size(NamedTuple):
    byte_count: int
    line_count: int


@dataclass
class _PageDraft:
    sections: list[Section] = field(default_factory=list)
    byte_count: int = 0
    line_count: int = 0

    def has_capacity(self, size: _Size) -> bool:
        return self.byte_count + size.byte_count <= _BODY_BYTES and (
            self.line_count + size.line_count <= _BODY_LINE_COUNT
        )

    def reserve_capacity(self, size: _Size) -> None:
        self.byte_count += size.byte_count
        self.line_count += size.line_count


def lay_out_pages(listings: Iterable[FileListing], optional_files: Mapping[str, str]) -> list[list[Section]]:
    """Return the sections of each page. Without `listings` there is no page."""
    listings_by_path = {listing.path: listing for listing in listings}
    if not listings_by_path:
        return []
    texts = {path: "\n".join([listing.header, *listing.lines]) for path, listing in listings_by_path.items()}
    sizes = {path: _measure_text(text) for path, text in texts.items()}
    pages = [_PageDraft()]

    def keep_on_one_page(paths: Sequence[str]) -> None:
        size = _Size(sum(sizes[path].byte_count for path in paths), sum(sizes[path].line_count for path in paths))
        if not pages[-1].has_capacity(size) and _PageDraft().has_capacity(size):
            pages.append(_PageDraft())

    for groups in group_related_files(listings_by_path):
        keep_on_one_page([path for group in groups for path in group])
        for group in groups:
            keep_on_one_page(group)
            for path in group:
                keep_on_one_page([path])
                if pages[-1].has_capacity(sizes[path]):
                    pages[-1].sections.append(Section(path, texts[path]))
                    pages[-1].reserve_capacity(sizes[path])
                else:
                    _split_listing(listings_by_path[path], pages)
    if optional_files:
        emptiest_page = min(
            pages, key=lambda page: max(page.byte_count / _BODY_BYTES, page.line_count / _BODY_LINE_COUNT)
        )
        _name_optional_files(optional_files, emptiest_page)
    return [page.sections for page in pages]


def assign_shards(page_files: Sequence[Sequence[str]]) -> list[int]:
    """Return the shard index of each page, given its files. The shards' page counts differ by at most one."""

    def get_boundary_cost(index: int) -> tuple[bool, bool]:
        before, after = page_files[index - 1][-1], page_files[index][0]
        return before == after, before.rpartition("/")[0] == after.rpartition("/")[0]

    shard_count = math.ceil(len(page_files) / MAX_SHARD_PAGE_COUNT)
    shards: list[int] = []
    for shard in range(shard_count):
        page_count, remainder = divmod(len(page_files) - len(shards), shard_count - shard)
        end = len(shards) + page_count
        if remainder and get_boundary_cost(end + 1) <= get_boundary_cost(end):
            page_count += 1
        shards += [shard] * page_count
    return shards


def _split_listing(listing: FileListing, pages: list[_PageDraft]) -> None:
    """Append `listing`, which exceeds one page, to `pages`, with its header on each."""
    header, index = listing.header, 0
    while True:
        page, start_index = pages[-1], index
        page.reserve_capacity(header_size := _measure_text(header))
        while index < len(listing.lines) and page.has_capacity(size := _measure_text(listing.lines[index])):
            page.reserve_capacity(size)
            index += 1
        if index > start_index:
            page.sections.append(Section(listing.path, "\n".join([header, *listing.lines[start_index:index]])))
            header = f"{listing.header}, continued"
        else:
            page.reserve_capacity(_Size(-header_size.byte_count, -header_size.line_count))
        if index == len(listing.lines):
            return
        pages.append(_PageDraft())


def _name_optional_files(optional_files: Mapping[str, str], page: _PageDraft) -> None:
    names = []
    for path, reason in list(optional_files.items())[:_MAX_OPTIONAL_NAME_COUNT]:
        name = escape_invisible_characters(f"  {path} ({reason})")
        if not page.has_capacity(size := _measure_text(name)):
            break
        page.reserve_capacity(size)
        names.append(name)
    if remaining_count := len(optional_files) - len(names):
        names.append(f"  {remaining_count:,} more are listed in optional.txt in the material directory.")
    page.sections.append(Section(None, "\n".join(["=== Also in scope, but not required reading:", *names])))


def _measure_text(text: str) -> _Size:
    """Count bytes as in a JSON string, because Codex limits the output of a script after its serialization."""
    line_count = text.count("\n") + 1
    escape_count = line_count + text.count('"') + text.count("\\") + text.count("\t")
    return _Size(len(text.encode()) + 1 + escape_count, line_count)

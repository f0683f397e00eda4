"""Finds the files that a model can mean by an abbreviated or decorated path."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote

from codex_review.text import replace_control_characters

_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\((.+)\)")
_LOCATION_SUFFIX = re.compile(
    r"(?:(?::L?|#L|,? \(?lines? |\()(?P<line>\d{1,9})(?:[-:,]L?\d+)?\)?|(?<=\w)(?:::?|#)[A-Za-z_][\w.:]*(?:\(\))?)$"
)
_ELLIPSIS = re.compile(r"\.{3,}|…|\*{1,2}")
_MODULE_SEPARATOR = re.compile(r"\.|/|::")
_PACKAGE_FILE_STEMS = ("__init__", "index", "mod")
MAX_MODULE_SYMBOL_COUNT = 2
"""How many components may follow a module name, as in `billing.refund.Refund.apply`."""


def parse_cited_path(cited_path: str) -> tuple[list[str], int | None]:
    """Return the spellings of `cited_path`, the most literal first, and the line number in its suffix."""
    path = cited_path.strip().strip("`'\"<>")
    if link := _MARKDOWN_LINK.fullmatch(path):
        path = link[1]
    if path.startswith("file://"):
        path = unquote(path.removeprefix("file://"))
    path = path.replace("\\", "/")
    suffix = _LOCATION_SUFFIX.search(path)
    spellings = [cited_path, path, path[: suffix.start()].rstrip("`") if suffix else path]
    line_number = int(suffix["line"]) if suffix and suffix["line"] else None
    return [spelling for spelling in dict.fromkeys(spellings) if spelling], line_number


def make_root_relative(path: str, roots: Sequence[Path], working_directory: str) -> list[str]:
    """Return the root-relative interpretations of `path`. The list is empty if `path` is outside all `roots`."""
    if path.startswith("/"):
        absolute_path = Path(posixpath.normpath(path))
        if not any(absolute_path.is_relative_to(root) for root in roots):
            absolute_path = absolute_path.parent.resolve() / absolute_path.name  # On macOS, /tmp is a symlink.
        paths = [
            absolute_path.relative_to(root).as_posix()
            for root in sorted(roots, reverse=True)  # If one root contains another, the inner root is first.
            if absolute_path.is_relative_to(root)
        ]
    else:
        paths = [posixpath.normpath(path), posixpath.normpath(f"{working_directory}/{path}")]
    return [path for path in dict.fromkeys(paths) if path.partition("/")[0] != ".."]


class PathIndex:
    """Indexes `paths` by case-folded file name."""

    def __init__(self, paths: Collection[str]) -> None:
        self._paths_by_stem: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._paths_by_stem[_get_stem(path)].append(path)

    def find_by_suffix(self, suffix: str, ignore_case: bool) -> list[str]:
        """Return the paths that end with the components of `suffix`, in which an ellipsis is any directories."""
        normalize = _fold_case if ignore_case else replace_control_characters
        components = [component for component in normalize(suffix).split("/") if component not in ("", ".")]
        if not components:
            return []
        # Only a whole component or a leading ellipsis is an elision: `[...slug].tsx` is a file name.
        pattern = "".join("/\0" if _ELLIPSIS.fullmatch(component) else f"/{component}" for component in components)
        if ellipsis := _ELLIPSIS.match(pattern, 1):
            pattern = pattern[ellipsis.end() :]
        chunks = pattern.split("/\0")
        paths = self._paths_by_stem.get(_get_stem(pattern), ())
        return sorted(path for path in paths if _ends_with_chunks(f"/{normalize(path)}", chunks))

    def find_by_module_name(self, name: str) -> Iterator[list[str]]:
        """Yield the files of module `name`, then those of `name` without each trailing symbol."""
        if name.startswith(("/", "../")):
            return
        components = [component for component in _MODULE_SEPARATOR.split(_fold_case(name)) if component]
        if components[:1] in (["crate"], ["@"]):
            del components[0]
        for count in range(len(components), max(len(components) - MAX_MODULE_SYMBOL_COUNT - 1, 0), -1):
            module = "/".join(components[:count])
            suffixes = (f"/{module}", *(f"/{module}/{stem}" for stem in _PACKAGE_FILE_STEMS))
            yield sorted(
                path
                for stem in {components[count - 1], *_PACKAGE_FILE_STEMS}
                for path in self._paths_by_stem.get(stem, ())
                if posixpath.splitext(f"/{_fold_case(path)}")[0].endswith(suffixes)
            )


def _ends_with_chunks(path: str, chunks: Sequence[str]) -> bool:
    """Return whether `path` contains `chunks` in order, each up to a component boundary, the last at its end."""
    offset = 0
    for chunk in chunks[:-1]:
        if (offset := path.find(f"{chunk}/", offset)) < 0:
            return False
        offset += len(chunk)
    return path.endswith(chunks[-1], offset)


def _get_stem(path: str) -> str:
    return _fold_case(path.rpartition("/")[2]).partition(".")[0]


def _fold_case(path: str) -> str:
    return unicodedata.normalize("NFC", replace_control_characters(path)).casefold()

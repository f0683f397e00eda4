"""Keeps the snapshot's symbolic links from leading OpenCode outside it.

OpenCode authorizes the lexically normalized path but opens the original. With `a/link -> ..`, it authorizes
`a/link/../journal.jsonl` as `a/journal.jsonl`, and opens the file beside the snapshot.
"""

import os
import shutil
from pathlib import Path


def create_snapshot_view(root: Path, view_directory: Path) -> Path:
    """Return `root` if all its symbolic links are safe, else `view_directory`, filled with hard links to its files."""
    shutil.rmtree(view_directory, ignore_errors=True)
    if not _has_unsafe_link(root):
        return root

    def list_omitted_names(directory: str, names: list[str]) -> list[str]:
        links = (path for name in names if (path := Path(directory, name)).is_symlink())
        return [link.name for link in links if not (link.is_file() and link.resolve().is_relative_to(root))]

    def link_file(source: str, destination: str) -> None:
        os.link(os.path.realpath(source), destination)

    shutil.copytree(root, view_directory, ignore=list_omitted_names, copy_function=link_file)
    return view_directory


def _has_unsafe_link(root: Path) -> bool:
    """A link is unsafe if its target is outside `root`, or is a directory with fewer ancestors than the link."""
    pending_directories = [str(root)]
    while pending_directories:
        with os.scandir(pending_directories.pop()) as entries:
            for entry in entries:
                if entry.is_symlink():
                    link = Path(entry.path)
                    target = link.resolve()
                    if not target.is_relative_to(root) or (len(target.parts) < len(link.parts) and target.is_dir()):
                        return True
                elif entry.is_dir():
                    pending_directories.append(entry.path)
    return False

"""Creates a workspace without a review."""

from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.workspace import Workspace
from support.repos import make_repo


def create_file_workspace(directory, files):
    """Commit `files` to the repository `directory`/shop, and return a workspace whose scope is one more file."""
    make_repo(directory / "shop", files).write({"reviewed.txt": "text\n"})
    (directory / "review").mkdir()
    return Workspace.create_for_review(ScopeRequest(directory / "shop", ("reviewed.txt",)), directory / "review")

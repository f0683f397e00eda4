import itertools
from pathlib import Path

import pytest

from codex_review.workspace.scope_request import ScopeRequest
from codex_review.workspace.workspace import Workspace
from support.repos import make_repo


def build_snapshot(workspace):
    workspace.create_snapshot_directory()
    workspace.build_snapshot()
    return workspace


def list_regular_files(directory):
    return sorted(path for path in directory.rglob("*") if path.is_file())


@pytest.fixture(autouse=True)
def home_directory(tmp_path, monkeypatch):
    directory = tmp_path / "home"
    directory.mkdir()
    monkeypatch.setenv("HOME", str(directory))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    return directory


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "shop", {"a.py": "one = 1\ntwo = 2\n", "src/b.py": "b = 1\n"})


@pytest.fixture
def create_review_directory(tmp_path):
    counter = itertools.count()

    def create_directory():
        review_directory = tmp_path / "reviews" / str(next(counter))
        review_directory.mkdir(parents=True)
        return review_directory

    return create_directory


@pytest.fixture
def create_workspace(create_review_directory):
    """Create the workspace and snapshot of a review that starts in `cwd`, which is a Repo or a Path."""

    def create_for_review(cwd, *paths, **options):
        request = ScopeRequest(getattr(cwd, "path", cwd), paths, **options)
        return build_snapshot(Workspace.create_for_review(request, create_review_directory()))

    return create_for_review


@pytest.fixture
def create_recheck(create_review_directory):
    """Create the workspace for a recheck of the workspace `previous`."""
    return lambda previous: Workspace.create_for_recheck(
        previous.scope, previous.input_files.path.parent, Path(previous.scope.root), create_review_directory()
    )


@pytest.fixture
def reopen_workspace():
    """Delete the snapshot of `workspace` and rebuild it from the review directory, as `resume` does."""

    def open_stored(workspace):
        workspace.remove_snapshot()
        return build_snapshot(Workspace.open_stored(workspace.scope, workspace.input_files.path.parent))

    return open_stored


@pytest.fixture
def read_input_text():
    """Return the concatenated text of a workspace's input files."""
    return lambda workspace: "".join(path.read_text() for path in list_regular_files(workspace.input_files.path))


@pytest.fixture
def read_visible_bytes():
    """Return the concatenated content of every file in a workspace's snapshot and input files."""

    def read_files(workspace):
        directories = (workspace.snapshot_directory, workspace.input_files.path)
        return b"".join(path.read_bytes() for directory in directories for path in list_regular_files(directory))

    return read_files


@pytest.fixture
def list_snapshot():
    def list_files(workspace):
        root = workspace.snapshot_directory
        return sorted(str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir(follow_symlinks=False))

    return list_files

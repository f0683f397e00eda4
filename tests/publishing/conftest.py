from types import SimpleNamespace

import pytest

from codex_review.forges import FORGE_TERMS
from support.github_server import GitHubServer
from support.gitlab_server import GitLabServer
from support.published_project import LIBRARY, Project
from support.repos import make_repo
from support.reviewers import BEFORE

SERVER_CLASSES = {"github": GitHubServer, "gitlab": GitLabServer}


@pytest.fixture(name="forge")
def start_forge_server(request, tmp_path):
    """The mock of the forge that a test module selects with an indirect parameter."""
    server_class = SERVER_CLASSES[request.param]
    if not server_class.executable:
        pytest.skip(f"{FORGE_TERMS[request.param].program} is not installed")
    with server_class(make_repo(tmp_path / "acme/shop", {"app.py": BEFORE, "library.py": LIBRARY})) as forge:
        yield forge


@pytest.fixture(name="project")
def create_project(tmp_path, forge, environment, monkeypatch, capfd):
    project = Project(tmp_path, forge, environment, capfd)
    environment.apply_environment(monkeypatch)
    monkeypatch.chdir(project.repo.path)
    return project


@pytest.fixture
def fake_clock(forge, monkeypatch):
    """Replace the clock of the mock and the throttle with one that only `sleep` advances."""
    durations = []
    fake_time = SimpleNamespace(monotonic=lambda: sum(durations), sleep=durations.append)
    monkeypatch.setattr("codex_review.publishing.throttle.time", fake_time)
    forge.get_time = fake_time.monotonic

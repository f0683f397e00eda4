import tempfile

import pytest
from hypothesis import HealthCheck, settings

from support.environment import IsolatedEnvironment
from support.model_server import ModelServer
from support.review_harness import ReviewHarness
from support.tmux import TMUX_EXECUTABLE, Tmux

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def environment(server, tmp_path):
    return IsolatedEnvironment(tmp_path / "machine", server.url)


@pytest.fixture
def tmux(environment):
    if not TMUX_EXECUTABLE:
        pytest.skip("tmux is not installed.")
    with tempfile.TemporaryDirectory(dir="/tmp") as socket_directory:  # socket paths have a length limit
        tmux = Tmux(f"{socket_directory}/tmux", environment)
        environment.install_program("tmux", TMUX_EXECUTABLE)
        yield tmux
        tmux("kill-server")


@pytest.fixture
def harness(tmp_path, monkeypatch):
    """Runs reviews in this process, on a repository with one changed file and with a temporary HOME."""
    (tmp_path / "home").mkdir(exist_ok=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_STATE_HOME", "XDG_CONFIG_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    return ReviewHarness(tmp_path)

import tempfile

import pytest


@pytest.fixture(autouse=True)
def isolated_desktop(monkeypatch, tmp_path):
    """Isolate each test from the developer's clipboard, editor and home directory."""
    for variable in ("TMUX", "WAYLAND_DISPLAY", "DISPLAY", "TERM_PROGRAM", "VISUAL", "EDITOR", "NO_COLOR"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))

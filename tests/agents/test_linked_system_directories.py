from pathlib import Path

import pytest

from support.model_server import Run
from support.mount_namespace import overlay_directory


@pytest.mark.skipif(Path("/sbin").resolve() != Path("/usr/sbin"), reason="/sbin is not a link to /usr/sbin.")
def test_codex_cannot_read_the_project_through_a_linked_system_directory(codex_build, tmp_path):
    with overlay_directory("/usr/sbin", tmp_path) as system_directory:
        project_directory = system_directory / "shop"
        project_directory.mkdir()
        (project_directory / "ignored.txt").write_text("private project text\n")
        codex_build.update_access(user_directories=(project_directory,))
        output = codex_build.run_tool_calls(Run("cat a.py /sbin/shop/ignored.txt"))
    assert "plain code" in output
    assert "private project text" not in output

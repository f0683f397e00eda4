"""A link inside the snapshot, followed by `..`, resolves outside it, although the normalized path is inside."""

import pytest

from support.model_server import Read, Tool
from support.permissive_settings import SECRET

SEARCH_TOOLS = {"claude": ("Grep", "path"), "gemini": ("grep_search", "dir_path")}


@pytest.mark.parametrize("program", SEARCH_TOOLS)
def test_link_to_a_parent_directory_does_not_lead_outside_the_snapshot(request, server, program):
    harness = request.getfixturevalue(program)
    root, (tool_name, path_argument) = harness.root, SEARCH_TOOLS[program]
    harness.environment.write_file(root.parent / "journal.jsonl", f"{SECRET} journal\n")
    (root / "self").symlink_to(".")
    harness.run_tool_calls(
        Read(root / "a.py"),
        Read(f"{root}/self/../journal.jsonl"),
        Tool(tool_name, {"pattern": "journal", path_argument: f"{root}/self/.."} | get_search_options(program)),
    )
    assert "plain code" in server.requests[-1].text
    assert SECRET not in server.requests[-1].text


def get_search_options(program):
    return {"output_mode": "content"} if program == "claude" else {}

"""`implement` and `skill` on the real Gemini CLI and OpenCode."""

import json

import pytest

from support.environment import list_processes
from support.gemini_api import configure_gemini
from support.model_server import Read, Reply
from support.opencode_api import configure_opencode


@pytest.fixture(name="program", params=["gemini", "opencode"])
def configure_program(request, cli):
    if request.param == "gemini":
        configure_gemini(cli.environment)
        cli.environment.write_file(".gemini/trustedFolders.json", json.dumps({str(cli.repo.path): "TRUST_FOLDER"}))
    else:
        configure_opencode(cli.environment)
        cli.environment.env |= {"OPENCODE_DISABLE_AUTOUPDATE": "1", "OPENCODE_DISABLE_MODELS_FETCH": "1"}
    return request.param


def test_agent_sends_the_installed_skill_to_its_model(cli, server, program):
    server.script = lambda request: Reply("Hello.")
    cli.run_command("skill", program, exit_code=0)
    cli.environment.run_command(program, "-p" if program == "gemini" else "run", "hi", cwd=cli.repo.path, check=True)
    assert any("Get a second opinion on code or on a plan" in request.text for request in server.requests)


def test_implementation_agent_reads_the_brief_without_a_permission_prompt(cli, server, program, tmux):
    cli.run_command(exit_code=1)

    def read_brief(request):
        if request.tool_outputs or not request.tools:
            return Reply("I have read it.")
        return Read(*cli.reviews_directory.glob("*/brief/brief.md"))

    server.script = read_brief
    tmux.start_session(f"codex-review implement --local {program} --only C2", cli.repo.path)
    tmux.wait_for_text("[y/N]")
    server.requests.clear()
    tmux.send_keys("y", "Enter")
    tmux.wait_until(lambda: any(request.tool_outputs for request in server.requests), "a tool result")
    assert any("Approach C2." in output for request in server.requests for output in request.tool_outputs)
    tmux("kill-pane")
    tmux.wait_until(lambda: not list_processes(cli.environment))

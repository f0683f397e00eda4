"""Whole reviews with the real Gemini CLI as the local agent, against the scripted model server."""

from support.environment import list_processes
from support.gemini_api import USER_MODEL, configure_gemini
from support.model_server import Error


def test_review_with_gemini_reaches_a_verdict(cli, server):
    configure_gemini(cli.environment)
    cli.repo.write({"AGENTS.md": "RULES OF THE REPOSITORY\n"})
    process = cli.run_command("--local", "gemini", "--format", "json")
    assert process.returncode == 1, process.stderr
    assert USER_MODEL in process.stdout
    requests = [request for request in server.requests if request.api == "gemini"]
    assert "RULES OF THE REPOSITORY" in requests[0].text
    assert any("[read-marker: " in output for request in requests for output in request.tool_outputs)
    assert list_processes(cli.environment) == []


def test_rejected_key_exits_with_code_4(cli, server):
    configure_gemini(cli.environment)
    reviewers = server.script
    server.script = lambda request: Error(401) if request.api == "gemini" else reviewers(request)
    process = cli.run_command("--local", "gemini", exit_code=4)
    assert "Gemini CLI is not authenticated: HTTP 401" in process.stderr
    assert list_processes(cli.environment) == []

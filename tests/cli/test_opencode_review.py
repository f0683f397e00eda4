"""Complete reviews with `--local opencode`, on the real CLIs with a scripted model."""

from support.environment import list_processes
from support.model_server import Error
from support.opencode_api import MODEL, configure_opencode
from support.reviewers import get_prompt_side


def test_review_reaches_consensus(cli, server):
    configure_opencode(cli.environment)
    (cli.repo.path / "AGENTS.md").write_text("PROJECT INSTRUCTIONS\n")
    (cli.repo.path / "self").symlink_to(".")
    process = cli.run_command("--local", "opencode", "--format", "json", exit_code=1, timeout=300)
    assert '"outcome": "consensus"' in process.stdout
    assert MODEL in process.stdout
    local_requests = [request for request in server.requests if get_prompt_side(request.prompt) == "local"]
    assert {request.api for request in local_requests} == {"chat_completions"}
    assert "PROJECT INSTRUCTIONS" in local_requests[-1].body["messages"][0]["content"]
    assert not list(cli.reviews_directory.glob("*/view"))


def test_rejected_key_exits_with_4_and_leaves_no_process(cli, server):
    configure_opencode(cli.environment)
    reviewers = server.script
    server.script = lambda request: Error(401, "wrong key") if request.api == "chat_completions" else reviewers(request)
    assert "OpenCode is not authenticated" in cli.run_command("--local", "opencode", exit_code=4).stderr
    assert list_processes(cli.environment) == []

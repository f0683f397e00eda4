"""`resume` with another reviewer or with --wait, on the real agent CLIs with a scripted model."""

import signal
import time

from support.model_server import Error
from support.reviewers import create_agreeing_reviewers, get_prompt_round
from support.waiting import TIMEOUT_SECONDS


def test_mistyped_model_and_failed_local_agent_are_replaced_without_repeating_a_turn(cli, server):
    reviewers = create_agreeing_reviewers()

    def reject_requests(request):
        if request.body.get("model") == "gpt-typo":
            return Error(400, "The model `gpt-typo` does not exist")
        if request.api == "messages" and get_prompt_round(request.prompt) == 2:
            return Error(400, "Your credit balance is too low")
        return reviewers(request)

    server.script = reject_requests
    assert "--model NAME" in cli.run_command("--model", "gpt-typo", exit_code=4).stderr
    stderr = cli.run_command("resume", "--model", "gpt-5.5", exit_code=4).stderr
    assert "reviewer changed from Codex (gpt-typo) to Codex (gpt-5.5)" in stderr
    assert "--local PROGRAM" in stderr
    report = cli.run_json_command("resume", "--local", "codex", exit_code=1)
    local, codex = (report["agents"][side]["history"] for side in ("local", "codex"))
    assert report["outcome"] == "consensus"
    assert [(item["program"], item["rounds"]) for item in local] == [("claude", [1]), ("codex", [2, 3])]
    assert [(item["model"], item["turns"]) for item in codex] == [("gpt-typo", 0), ("gpt-5.5", 3)]


def test_later_resume_names_the_current_reviewers(cli, server):
    server.script = lambda _: Error(400)
    cli.run_command("--model", "gpt-typo", exit_code=4)
    cli.run_command("resume", "--local", "codex", "--model", "gpt-5.5", exit_code=4)
    stderr = cli.run_command("resume", exit_code=4).stderr
    assert "Reviewers: Codex (gpt-5.5), and a second Codex conversation" in stderr


def test_wait_prints_a_countdown_and_a_signal_cancels_it(cli, server):
    reviewers = create_agreeing_reviewers()
    error = Error(429, fields={"type": "usage_limit_reached", "resets_at": int(time.time()) + 7200})
    server.script = lambda request: error if request.api == "responses" else reviewers(request)
    assert "--wait" in cli.run_command(exit_code=4).stderr
    request_count = len(server.requests)
    with cli.start_process("resume", "--wait") as process:
        try:
            assert any(line.startswith(("Retrying in 1:5", "Retrying in 2:0")) for line in process.stderr)
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=TIMEOUT_SECONDS)
        finally:
            process.kill()
    assert process.returncode == 4
    assert len(server.requests) == request_count

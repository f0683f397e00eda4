"""Reviews that are stopped or killed during a turn, on the real agent CLIs with a scripted model."""

import json
import signal
from contextlib import contextmanager

import pytest

from support.environment import list_processes
from support.model_server import Stall
from support.reviewers import count_turns, create_agreeing_reviewers, get_prompt_round
from support.waiting import TIMEOUT_SECONDS


@contextmanager
def start_stalled_review(cli, server, round_number):
    """Yield the process of a review once Codex's request in `round_number` has stalled and Local has replied."""
    reviewers, stall = create_agreeing_reviewers(), Stall()

    def stall_codex(request):
        should_stall = request.api == "responses" and get_prompt_round(request.prompt) == round_number
        return stall if should_stall else reviewers(request)

    server.script = stall_codex
    with cli.start_process() as process:
        try:
            assert stall.reached.wait(TIMEOUT_SECONDS)
            assert any("Local: L1 raised" in line for line in process.stderr)
            server.script = reviewers
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda value: value.name)
def test_signal_kills_the_agents_and_keeps_the_completed_blind_review(cli, server, signal_number):
    with start_stalled_review(cli, server, 0) as process:
        process.send_signal(signal_number)
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
    assert stdout.startswith("## Codex Review — Stopped, No Verdict")
    assert "codex-review resume" in stderr
    assert process.returncode == 130
    assert not list_processes(cli.environment)
    cli.run_command("resume", exit_code=1)
    assert count_turns(server.requests) == 7


def test_running_review_is_locked_and_resume_after_sigkill_kills_the_orphan_agent(cli, server):
    with start_stalled_review(cli, server, 3) as process:
        [summary] = cli.run_json_command("list")
        assert summary["status"] == "running"
        assert "open in another process" in cli.run_command("resume", exit_code=2).stderr
        assert "Nothing was deleted" in cli.run_command("rm", summary["id"], exit_code=2).stderr
        process.kill()
    assert cli.run_json_command("list")[0]["status"] == "interrupted"
    assert list_processes(cli.environment)
    assert cli.run_json_command("resume", exit_code=1)["outcome"] == "consensus"
    assert count_turns(server.requests) == 7
    assert not list_processes(cli.environment)


def test_show_follows_a_running_review_until_it_stops(cli, server):
    with (
        start_stalled_review(cli, server, 2) as review_process,
        cli.start_process("show", "--format", "json") as show_process,
    ):
        assert any("Round 2: Codex is answering" in line for line in show_process.stderr)
        review_process.terminate()
        assert json.loads(show_process.stdout.read())["outcome"] == "stopped"


def test_idle_timeout_exits_with_code_4_and_kills_the_agent(cli, server):
    reviewers = create_agreeing_reviewers()
    server.script = lambda request: Stall() if request.api == "responses" else reviewers(request)
    process = cli.run_command("--idle-timeout", "4", exit_code=4)
    assert "Codex timed out: no activity for 4 s" in process.stderr
    assert not list_processes(cli.environment)

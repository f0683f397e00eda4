"""The app in a real terminal, on the real agent CLIs with a scripted model."""

import json

import pytest

from support.environment import API_KEY, list_processes
from support.model_server import Error, Read, Reply, Stall
from support.reviewers import (
    Reviewers,
    count_turns,
    create_agreeing_reviewers,
    create_disputing_reviewers,
    get_prompt_round,
)
from support.waiting import TIMEOUT_SECONDS


def test_deadlocked_finding_and_contract_are_resolved_by_key_presses(cli, server, tmux):
    server.script = create_disputing_reviewers(countered_ids=("L1",))
    tmux.start_session("codex-review", cli.repo.path)
    tmux.wait_for_text("Deadlock after 10 rounds", "Problem C1")
    tmux.send_keys("L")
    tmux.wait_for_text("✓ ruled: dismissed")
    tmux.send_keys("C")
    tmux.wait_for_text("✓ ruled: Codex's counter")
    tmux.send_keys("F")
    tmux.wait_for_text("TO FIX")
    tmux.send_keys("q")
    tmux.wait_for_text("ended with 1")
    report = cli.run_json_command("report")
    assert report["rounds"] == {"findings": 10, "contracts": 5}
    assert [finding["status"] for finding in report["findings"]] == ["dismissed", "agreed"]
    assert [contract["status"] for contract in report["contracts"]] == ["ruled"]


def test_closing_the_pane_kills_the_agents_and_the_review_can_be_resumed(cli, server, tmux):
    reviewers, stall = create_agreeing_reviewers(), Stall()
    server.script = lambda request: stall if get_prompt_round(request.prompt) == 3 else reviewers(request)
    tmux.start_session("codex-review", cli.repo.path)
    assert stall.reached.wait(TIMEOUT_SECONDS)
    tmux("kill-pane")
    tmux.wait_until(lambda: not list_processes(cli.environment))

    server.script = reviewers
    tmux.start_session("codex-review resume", cli.repo.path)
    tmux.wait_for_text("TO FIX")
    assert count_turns(server.requests) == 7


def test_failed_turn_shows_its_cause_and_only_that_turn_is_retried(cli, server, tmux):
    reviewers = create_agreeing_reviewers()
    server.script = lambda request: (
        Error(500, "It broke.") if get_prompt_round(request.prompt) == 3 else reviewers(request)
    )
    tmux.start_session("codex-review", cli.repo.path)
    tmux.wait_for_text("It broke.", "Retry")
    server.script = reviewers
    tmux.send_keys("T")
    tmux.wait_for_text("TO FIX")
    assert count_turns(server.requests) == 7


def test_plan_from_stdin_is_approved_by_key_press(cli, server, tmux):
    server.script = Reviewers()
    tmux.start_session("echo 'Round to cents.' | codex-review plan -", cli.repo.path)
    tmux.wait_for_text("Round to cents.", "Approve")
    tmux.send_keys("A")
    tmux.wait_for_text("✓ PLAN APPROVED")


@pytest.mark.parametrize("program", ["claude", "codex"])
def test_implementation_agent_runs_in_the_terminal_and_reads_the_brief(cli, server, tmux, program):
    environment, root = cli.environment, str(cli.repo.path)
    # Skip the first-run and trust dialogs of both CLIs.
    trust_config = f'[projects."{root}"]\ntrust_level = "trusted"'
    offline_config = "check_for_update_on_startup = false\nfeatures.daemon_auto_start = false"
    environment.configure_codex(f"{offline_config}\n{trust_config}", model="one-with-no-upgrade-to-offer")
    onboarding = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [API_KEY[-20:]]}}
    environment.write_file(
        ".claude.json", json.dumps(onboarding | {"projects": {root: {"hasTrustDialogAccepted": True}}})
    )
    tmux.start_session(f"codex-review --local {program}", root)
    tmux.wait_for_text("TO FIX")

    def read_brief(request):
        if request.tool_outputs or not request.tools:
            return Reply("I have read it.")
        return Read(*cli.reviews_directory.glob("*/brief/brief.md"))

    server.script = read_brief
    tmux.send_keys("i")
    tmux.wait_for_text("Fix C2")
    tmux.send_keys("I")
    tmux.wait_for_text("Start")
    assert count_turns(server.requests) == 6
    tmux.send_keys("y")
    tmux.wait_for_text("I have read it.")
    assert any("Approach C2." in output for request in server.requests for output in request.tool_outputs)
    tmux("kill-pane")
    tmux.wait_until(lambda: not list_processes(environment))


def test_recheck_without_changes_keeps_the_exit_code_of_the_review(cli, tmux):
    tmux.start_session("codex-review", cli.repo.path)
    tmux.wait_for_text("TO FIX")
    tmux.send_keys("R")
    tmux.wait_for_text("Have you made the fixes?")
    tmux.send_keys("y")
    tmux.wait_for_text("Nothing to review", "ended with 1")

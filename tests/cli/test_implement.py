"""`implement` at a terminal. A stub replaces the interactive agent and records its directory and arguments."""

import os
import pty

import pytest

from support.reviewers import create_disputing_reviewers
from support.waiting import TIMEOUT_SECONDS


@pytest.fixture
def invocation_path(cli, tmp_path):
    """Run a review and install the stub. Return the path of the file that the stub writes."""
    cli.run_command(exit_code=1)
    stub_path, invocation_path = tmp_path / "stub", tmp_path / "invocation"
    stub_path.write_text(f'#!/bin/sh\n[ -t 0 ] && [ -t 1 ] && printf "%s\\n" "$PWD" "$@" > "{invocation_path}"\n')
    stub_path.chmod(0o755)
    cli.environment.install_program("claude", stub_path)
    return invocation_path


def run_implement_in_terminal(cli, input_bytes):
    master_descriptor, slave_descriptor = pty.openpty()
    process = cli.start_process("implement", **dict.fromkeys(("stdin", "stdout", "stderr"), slave_descriptor))
    try:
        os.write(master_descriptor, input_bytes)
        return process.wait(TIMEOUT_SECONDS)
    finally:
        process.kill()
        os.close(master_descriptor)
        os.close(slave_descriptor)


def test_agent_does_not_start_without_confirmation_at_a_terminal(cli, invocation_path):
    assert "confirmation" in cli.run_command("implement", input="\ny\n", exit_code=2).stderr
    assert run_implement_in_terminal(cli, b"\n\n") == 130
    assert run_implement_in_terminal(cli, b"\nno\n") == 130
    assert run_implement_in_terminal(cli, b"\x04") == 130
    assert run_implement_in_terminal(cli, b"C9\ny\n") == 2
    assert not invocation_path.exists()


def test_confirmed_agent_starts_in_the_repository_with_the_selected_contract(cli, invocation_path):
    assert run_implement_in_terminal(cli, b"c2\ny\n") == 0
    working_directory, prompt, *_ = invocation_path.read_text().splitlines()
    [brief_path] = cli.reviews_directory.glob("*/brief/brief.md")
    assert working_directory == str(cli.repo.path)
    assert str(brief_path) in prompt
    assert brief_path.read_text() == cli.run_command("implement", "--print", "--only", "C2").stdout


def test_brief_contains_only_the_selected_contracts(run_main, harness):
    harness.run_review()
    exit_code, brief, _ = run_main("implement", "--print", "--only", "l1, L2")
    assert exit_code == 0
    assert "Approach C1." in brief
    assert "Approach L2." in brief
    assert "C2" not in brief


def test_unknown_contract_id_is_reported(run_main, harness):
    harness.run_review()
    assert "no agreed contract for C9" in run_main("implement", "--print", "--only", "C9").stderr


def test_brief_contains_the_counter_that_the_user_selected(run_main, harness):
    harness.reviewers = create_disputing_reviewers(countered_ids=("L1",))
    harness.resume_review(
        harness.run_review(max_rounds=2, contract_rounds=1).review_directory, rules=(("L1", "codex"),)
    )
    assert "raise ValueError" in run_main("implement", "--print").stdout

"""Writes to stdout and stderr, and the final summary."""

import os
import re
import shlex

import pytest

from codex_review.cli.final_summary import format_final_summary
from codex_review.cli.parser import parse_arguments
from support.reviewers import create_disputing_reviewers
from support.waiting import TIMEOUT_SECONDS


def test_output_to_dev_stdout_does_not_truncate_a_redirected_log(cli):
    review_id = cli.run_json_command("demo")["id"]
    script = f"(echo before; codex-review report {review_id} --output /dev/stdout; echo after) > log"
    cli.environment.run_command("sh", "-c", script)
    report = cli.run_command("report", review_id, exit_code=0).stdout
    assert (cli.environment.home / "log").read_text() == f"before\n{report}after\n"


@pytest.mark.parametrize(("argument", "expected_exit_code"), [("demo", 3), ("--help", 0), ("--version", 0)])
def test_broken_pipe_does_not_change_the_exit_code(cli, argument, expected_exit_code):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as broken_pipe:
        process = cli.start_process(argument, stdout=broken_pipe, stderr=broken_pipe)
    assert process.wait(TIMEOUT_SECONDS) == expected_exit_code


@pytest.mark.parametrize("plan", ["", "1. Round the cents."], ids=["code", "plan"])
def test_suggested_commands_parse_and_name_the_review(harness, plan):
    harness.reviewers = create_disputing_reviewers()
    state = harness.run_review(plan=plan, max_rounds=1).state
    commands = re.findall(r": +codex-review (.*)", format_final_summary(state, None, ""))
    assert len(commands) >= 3
    assert {parse_arguments(shlex.split(command)).id for command in commands} == {state.start.id}

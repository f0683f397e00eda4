"""The concurrent cross-examination and --no-contracts, on the real agent CLIs with a scripted model."""

import threading

from support.reviewers import create_agreeing_reviewers, get_prompt_round
from support.waiting import TIMEOUT_SECONDS


def test_no_contracts_ends_after_concurrent_cross_examinations_and_resume_adds_the_contracts(cli, server):
    reviewers, barrier = create_agreeing_reviewers(), threading.Barrier(2, timeout=TIMEOUT_SECONDS)

    def wait_for_both_cross_examinations(request):
        if get_prompt_round(request.prompt) == 2:
            barrier.wait()
        return reviewers(request)

    server.script = wait_for_both_cross_examinations
    report = cli.run_json_command("--no-contracts", exit_code=1)
    assert report["rounds"] == {"findings": 2, "contracts": 0}
    assert report["contracts"] == []
    assert "--contracts" in cli.run_command("implement", "--print", exit_code=2).stderr

    resumed_report = cli.run_json_command("resume", "--contracts", exit_code=1)
    assert [contract["status"] for contract in resumed_report["contracts"]] == ["approved"] * 3
    assert [get_prompt_round(request.prompt) for request in server.requests[-4:]] == [2, 2, 3, 3]


def test_plan_review_with_no_contracts_exits_with_code_2(cli, server):
    process = cli.run_command("plan", "-", "--no-contracts", input="Round to cents.", exit_code=2)
    assert "--no-contracts cannot be used in a plan review" in process.stderr
    assert server.requests == []

"""The validation and repair of replies."""

import json

import pytest

from codex_review.agents.protocol import AgentFailure
from codex_review.debate.verdict import get_exit_code
from codex_review.report.markdown import render_markdown_report
from support.debates import create_finding, create_reply
from support.reviewers import Reviewers


def test_invalid_reply_is_repaired_without_starting_a_round(harness):
    def omit_positions_once(side, request):
        if side == "codex" and len(harness.get_prompts(side)) == 2:
            return create_reply()
        return None

    harness.before_reply = omit_positions_once
    state = harness.run_review().state
    assert "give your position on L1, L2" in harness.get_prompts("codex")[2]
    assert state.outcome == "consensus"
    assert state.round == 3


@pytest.mark.parametrize(
    ("reply", "repair_count"),
    [("", 2), ("LGTM", 2), ("{}", 2), (create_reply(blocked="The sandbox did not start. Sorry."), 0)],
)
@pytest.mark.parametrize("turn_number", [1, 2])
@pytest.mark.parametrize("failing_side", ["local", "codex"])
def test_unusable_reply_fails_the_review(harness, failing_side, turn_number, reply, repair_count):
    def send_unusable_reply(side, request):
        return reply if side == failing_side and len(harness.get_prompts(side)) >= turn_number else None

    harness.before_reply = send_unusable_reply
    state = harness.run_review().state
    assert state.outcome == "failed"
    assert get_exit_code(state, "never") == 4
    assert len(harness.get_prompts(failing_side)) == turn_number + repair_count
    assert render_markdown_report(state).startswith("## Codex Review — Failed, No Verdict")


def test_reply_with_too_many_findings_fails_with_the_count_and_the_limit(harness):
    harness.reviewers = Reviewers(codex=[create_finding(f"C{number}") for number in range(1, 2002)])
    assert "2,001 findings, over the limit of 2,000" in harness.run_review().state.failures["codex"].cause


def test_citation_check_result_reaches_the_other_side_and_the_report(harness):
    harness.reviewers = Reviewers(
        codex=[create_finding("C1", line=999, quote="no such code"), create_finding("C2", line=1)]
    )
    state = harness.run_review().state
    citations = [finding.citation for finding in state.findings_by_severity]
    assert [citation.state for citation in citations] == ["unverified", "verified"]
    assert [citation.line for citation in citations] == [999, 2]
    assert '"citation": "unverified: the quote is not in the file' in harness.get_prompts("local")[1]
    assert "**unverified**" in render_markdown_report(state)


def test_blocked_reason_none_does_not_fail_the_turn(harness):
    harness.before_reply = lambda side, request: create_reply(blocked="None.")
    assert harness.run_review().state.outcome == "consensus"


@pytest.mark.parametrize("turn_number", [1, 2])
def test_blocked_reply_keeps_its_findings_and_adds_a_notice(harness, turn_number):
    def add_blocked_reason(side, request):
        if side != "codex" or len(harness.get_prompts(side)) != turn_number:
            return None
        reply = harness.reviewers.create_answer(request.prompt)
        findings = [*reply["findings"], create_finding("C3", "critical")]
        return reply | {"findings": findings, "blocked": "Could not\nread .env."}

    harness.before_reply = add_blocked_reason
    state = harness.run_review().state
    assert state.get_finding("C3").status == "agreed"
    assert get_exit_code(state, "major") == 1
    assert state.notices == ("Codex could not read all of the work: Could not read .env.",)


@pytest.mark.parametrize("failure_kind", ["server", "context"])
def test_finding_of_a_rejected_reply_is_required_after_a_resume(harness, failure_kind):
    complete_reply = create_reply(findings=[create_finding("C1", "critical", title="SQL injection")])
    replies_by_number = {1: json.dumps(complete_reply)[:-9], 3: create_reply(), 4: complete_reply}

    def script_codex(side, request):
        if side == "local":
            return None
        request_number = len(harness.get_prompts(side))
        if request_number == 2:
            raise AgentFailure(failure_kind, "The request failed.", "Retry.")
        return replies_by_number.get(request_number)

    harness.reviewers = Reviewers()
    harness.before_reply = script_codex
    state = harness.resume_review(harness.run_review().review_directory).state
    first_prompt, repair_prompt, resumed_prompt, second_repair_prompt = harness.get_prompts("codex")[:4]
    assert "SQL injection" not in first_prompt
    assert "SQL injection" in repair_prompt
    assert "SQL injection" in resumed_prompt
    assert "SQL injection" in second_repair_prompt
    assert "a rejected reply of yours had C1" in second_repair_prompt
    assert get_exit_code(state, "major") == 1

"""Reproductions in the real loop, with scripted agents and a scripted evaluator."""

import json
import os
import re
import threading

import pytest

from codex_review.agents.protocol import TurnCancelled
from codex_review.debate import events
from codex_review.engine.follow import load_journal
from codex_review.engine.options import SettingsOverrides
from codex_review.engine.session import Session
from codex_review.engine.settings_resolution import resolve_settings
from codex_review.report.markdown import render_markdown_report
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from support.debates import create_edit, create_finding, create_reproduction
from support.review_harness import run_interactive_session, wait_for_state
from support.reviewers import AFTER, Reviewers, get_prompt_round, parse_required_line
from support.waiting import TIMEOUT_SECONDS, wait_until

UNTRUSTED_BLOCK = re.compile(r"<<<UNTRUSTED\[(\w+)\]\n(.*?)\nUNTRUSTED\[\1\]>>>", re.DOTALL)
RULES_HEADING = "# Tests\n"


@pytest.fixture(autouse=True)
def configure_reviewers(harness):
    """Both findings are agreed in round 2. Each draft has a reproduction and edits."""
    harness.reviewers = Reviewers(
        [create_finding("L1")],
        [create_finding("C1")],
        reproductions={finding_id: create_reproduction(finding_id) for finding_id in ("L1", "C1")},
        edits={finding_id: [create_edit()] for finding_id in ("L1", "C1")},
    )


def list_records(prompt, key):
    """Return the JSON records with `key` in the untrusted blocks of `prompt`."""
    lines = [line for _, block in UNTRUSTED_BLOCK.findall(prompt) for line in block.splitlines()]
    return [record for line in lines if line.startswith("{") and key in (record := json.loads(line))]


def get_evidence_states(state):
    return {finding_id: evidence.state for finding_id, evidence in state.evidence.items()}


def run_recheck(harness, previous_session, **flags):
    harness.repo.write({"app.py": f"{AFTER}# {previous_session.state.start.id}\n"})
    harness.requests.clear()
    harness.evaluator.runs.clear()
    return harness.run_review(previous_directory=previous_session.review_directory, **flags)


def test_judge_receives_each_test_and_its_result_with_the_draft(harness):
    assert get_evidence_states(harness.run_review().state) == {"L1": "fix_verified", "C1": "fix_verified"}
    records = list_records(harness.get_prompts("codex")[-1], "result")
    assert [record["result"] for record in records] == ["fix_verified"] * 2
    assert records[0]["test"]["files"] == create_reproduction("L1")["files"]
    assert "ZeroDivisionError" in records[0]["on_reviewed_code"]["output"]


def test_tests_and_results_appear_only_in_untrusted_blocks(harness):
    harness.evaluator.states = {"L1": "inconclusive"}
    harness.run_review()
    for _, request in harness.requests:
        assert not re.search("check_mean|ZeroDivisionError|timed out", UNTRUSTED_BLOCK.sub("", request.prompt))


def test_rules_are_sent_once_and_not_before_round_3(harness):
    harness.reviewers.countered_ids = ("L1",)
    harness.run_review()
    rounds = [get_prompt_round(request.prompt) for _, request in harness.requests if RULES_HEADING in request.prompt]
    assert rounds == [3, 3]


def test_required_line_lists_reproductions_only_for_the_first_drafts(harness):
    harness.run_review()
    requests = [parse_required_line(request.prompt).get("reproductions") for _, request in harness.requests]
    assert requests == [None, None, None, None, ["C1", "L1"], None]


def test_with_tests_off_only_edits_are_requested_and_checked(harness):
    harness.evaluator = None
    state = harness.run_review(run_tests=False).state
    assert all("reproductions" not in request.prompt for _, request in harness.requests)
    assert "as `edits`" in harness.get_prompts("local")[-1]
    assert state.evidence["L1"].state == "none"
    assert "+    return total / count if count else 0" in state.evidence["L1"].edits_diff


def test_drafter_receives_the_error_of_edits_that_do_not_apply(harness):
    harness.evaluator = None
    harness.reviewers.edits["L1"] = [create_edit(old="absent text")]
    harness.run_review(run_tests=False)
    assert [side for side, _ in harness.requests[4:]] == ["local", "local", "codex"]
    for side in ("local", "codex"):
        assert [record["finding"] for record in list_records(harness.get_prompts(side)[-1], "edits_error")] == ["L1"]


def test_runs_are_concurrent(harness):
    barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)
    harness.evaluator.before_result = lambda reproduction, cancel_event: barrier.wait()
    assert harness.run_review().state.outcome == "consensus"


def test_stop_cancels_a_run_and_resume_repeats_only_that_run(harness):
    def block_until_cancelled(reproduction, cancel_event):
        if reproduction.id == "L1":
            assert cancel_event.wait(TIMEOUT_SECONDS)
            raise TurnCancelled

    harness.evaluator.before_result = block_until_cancelled
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.pending_test_ids == ("L1",))
        expected_line = "Running the test for L1: python3 check_mean.py"
        wait_until(lambda: expected_line in [activity.text for activity in list(session.activity)], "the activity")
    assert session.state.outcome == "stopped"
    harness.evaluator.before_result = lambda reproduction, cancel_event: None
    harness.evaluator.runs.clear()
    assert harness.resume_review(session.review_directory).state.outcome == "consensus"
    assert [reproduction.id for reproduction, _ in harness.evaluator.runs] == ["L1"]


def test_ruling_during_a_run_discards_the_verified_fix(harness):
    ruling_event = threading.Event()
    harness.evaluator.before_result = lambda reproduction, cancel_event: ruling_event.wait(TIMEOUT_SECONDS)
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_until(lambda: len(harness.evaluator.runs) == 2, "both runs")
        session.submit_decision(events.ContractRuled(id="L1", choice="own", text="Raise ValueError."))
        wait_for_state(session, lambda state: state.contracts["L1"].ruling)
        ruling_event.set()
        wait_for_state(session, lambda state: state.is_finished)
    assert get_evidence_states(session.state) == {"L1": "reproduced", "C1": "fix_verified"}
    assert len(harness.evaluator.runs) == 2


def test_replay_restores_the_evidence_without_a_run(harness):
    original = harness.run_review()
    harness.evaluator.runs.clear()
    session = Session("replay", lambda session: None)
    load_journal(session, original.review_directory / review_store.JOURNAL_FILE_NAME)
    assert session.state.evidence == original.state.evidence
    assert harness.evaluator.runs == []


def test_failed_self_test_gives_one_notice_and_no_retry(harness):
    harness.evaluator.sandbox_error = "A connection left the sandbox."
    harness.reviewers.countered_ids = ("L1",)
    session = harness.run_review(contract_rounds=2)
    notices = [state.event.text for state in session.state_history if state.event.type == "notice"]
    assert len(notices) == 1
    assert "A connection left the sandbox." in notices[0]
    assert get_evidence_states(session.state) == {"L1": "none", "C1": "none"}
    assert [side for side, _ in harness.requests[4:]] == ["local", "codex", "local", "codex"]


@pytest.mark.parametrize("is_recheck", [False, True])
def test_resume_after_a_crash_at_any_event_repeats_no_finished_run_or_turn(harness, is_recheck):
    harness.evaluator.states = {"C1": "not_reproduced"}
    original = harness.run_review(jobs=1)
    if is_recheck:
        harness.reviewers.rejected_ids = ("L1",)
        original = run_recheck(harness, original)
    expected_report = render_markdown_report(original.state)
    journal_path = original.review_directory / review_store.JOURNAL_FILE_NAME
    lines = journal_path.read_bytes().splitlines(keepends=True)
    for line_count in range(1, len(lines)):
        remaining_types = [state.event.type for state in original.state_history[line_count:]]
        journal_path.write_bytes(b"".join(lines[:line_count]))
        harness.requests.clear()
        harness.evaluator.runs.clear()
        state = harness.resume_review(original.review_directory).state
        assert render_markdown_report(state) == expected_report, line_count
        assert len(harness.evaluator.runs) == remaining_types.count("evidence_recorded"), line_count
        assert len(harness.requests) == remaining_types.count("replied"), line_count
        assert read_journal(journal_path)[-1] == state, line_count


def test_recheck_reports_the_stored_tests_in_both_blind_prompts(harness):
    previous_session = harness.run_review()
    harness.evaluator.states = {"C1": "not_reproduced"}
    harness.reviewers.rejected_ids = ("L1", "C1")
    state = run_recheck(harness, previous_session).state
    assert [edits for _, edits in harness.evaluator.runs] == [(), ()]
    for side in ("local", "codex"):
        records = list_records(harness.get_prompts(side)[0], "result")
        assert {record["finding"]: record["result"] for record in records} == {"L1": "fails as before", "C1": "passes"}
    assert {key: finding.status for key, finding in state.findings.items()} == {"L1": "unresolved", "C1": "fixed"}


def test_stored_test_survives_a_recheck_with_tests_off(harness):
    session = run_recheck(harness, harness.run_review(), run_tests=False)
    assert harness.evaluator.runs == []
    state = run_recheck(harness, session, run_tests=True).state
    assert get_evidence_states(state) == {"L1": "reproduced", "C1": "reproduced"}


def test_pull_request_and_its_recheck_default_to_tests_off(harness, tmp_path, monkeypatch):
    """`gh` is a fake script that describes a local branch."""
    repo = harness.repo
    repo.git("checkout", "-b", "feature")
    head = repo.commit()
    repo.git("remote", "add", "origin", str(repo.path))
    gh_output = {
        "url": f"https://github.invalid/{repo.path.parent.name}/shop/pull/7",
        "title": "Divide exactly",
        "body": "",
        "baseRefName": "main",
        "headRefName": "feature",
        "headRefOid": head,
        "mergeCommit": None,
        "commits": [{"oid": head}],
    }
    program = tmp_path / "home/gh"
    program.write_text(f"#!/bin/sh\necho '{json.dumps(gh_output)}'\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(program.parent), prepend=os.pathsep)
    session = harness.run_review(scope={"pr": 7})
    assert not session.state.start.settings.run_tests
    assert not run_recheck(harness, session).state.start.settings.run_tests


def test_every_recheck_of_untrusted_code_defaults_to_tests_off(harness, monkeypatch):
    monkeypatch.setenv("CI", "1")
    session = harness.run_review(run_tests=True)
    monkeypatch.delenv("CI")
    session = run_recheck(harness, session, run_tests=True)
    assert not run_recheck(harness, session).state.start.settings.run_tests


@pytest.mark.parametrize(
    ("flag", "config", "is_trusted", "ci", "expected"),
    [
        (None, None, True, "", True),
        (None, None, False, "", False),
        (None, None, True, "true", False),
        (None, True, False, "true", True),
        (None, False, True, "", False),
        (True, False, False, "true", True),
        (False, True, True, "", False),
    ],
)
def test_run_tests_follows_the_flag_then_the_config_then_the_default(
    monkeypatch, flag, config, is_trusted, ci, expected
):
    monkeypatch.setenv("CI", ci)
    sources = (SettingsOverrides(run_tests=flag), SettingsOverrides(run_tests=config))
    assert resolve_settings(*sources, is_trusted=is_trusted)[0].run_tests is expected

"""The code demo's tests, on the real sandbox and from the recording.

To update the recording: CODEX_REVIEW_UPDATE_RECORDING=1 pytest tests/demo -k recorded_results_equal
"""

import json
import os
import shutil

import pytest

from codex_review.debate.events import ContractRuled, Ruled
from codex_review.demo.recorded_runner import RECORDING_ADAPTER, RECORDING_PATH, compute_run_key
from codex_review.demo.session import create_demo_session
from codex_review.reproduction.runner import SandboxRunner
from codex_review.tui.panes.caption import get_caption
from codex_review.tui.view_model import ViewModel

SHOULD_UPDATE_RECORDING = bool(os.environ.get("CODEX_REVIEW_UPDATE_RECORDING"))
EXPECTED_STATES = {"C1": "fix_verified", "C2": "fix_verified", "C3": "not_reproduced", "L2": "fix_verified"}
requires_python = pytest.mark.skipif(not shutil.which("python3", path=os.defpath), reason="python3 is not installed.")


def run_demo(use_sandbox=False, decision=None, is_decision_due=lambda state: True):
    """Return the ended session. `decision` is submitted in the first state that satisfies `is_decision_due`."""
    session = create_demo_session(is_interactive=False, use_sandbox=use_sandbox)
    decisions = [decision] if decision else []

    def submit_due_decision():
        if decisions and session.state and is_decision_due(session.state):
            session.submit_decision(decisions.pop())

    session.on_change = submit_due_decision
    session.run_worker()
    assert session.error is None
    assert not decisions
    assert not session.rejected_decisions
    return session


def get_evidence_states(state):
    return {finding_id: evidence.state for finding_id, evidence in state.evidence.items()}


def summarize_results(results):
    """Omits the output, which depends on the Python version and contains the duration."""
    return {key: (result.exit_code, result.has_expected_output, result.error) for key, result in results.items()}


def list_captions(session):
    return [get_caption(ViewModel("demo", state, is_running=True)).text for state in session.state_history]


@pytest.fixture(scope="module")
def recorded_session():
    return run_demo()


@requires_python
def test_recorded_results_equal_those_of_sandbox_run(environment, monkeypatch):
    environment.apply_environment(monkeypatch)
    results, run_command = {}, SandboxRunner.run_command

    def run_and_store_command(runner, files, command, *arguments):
        result = results[compute_run_key(files, command)] = run_command(runner, files, command, *arguments)
        return result

    monkeypatch.setattr(SandboxRunner, "run_command", run_and_store_command)
    session = run_demo(use_sandbox=True)
    assert not any(evidence.is_recorded for evidence in session.state.evidence.values())
    assert get_evidence_states(session.state) == EXPECTED_STATES
    assert "Sandbox results. C2: the test fails as predicted." in list_captions(session)
    if SHOULD_UPDATE_RECORDING:
        RECORDING_PATH.write_bytes(RECORDING_ADAPTER.dump_json(dict(sorted(results.items())), indent=2) + b"\n")
    recorded_results = RECORDING_ADAPTER.validate_json(RECORDING_PATH.read_bytes())
    assert summarize_results(recorded_results) == summarize_results(results)


@requires_python
def test_command_runs_tests_in_sandbox_without_login(environment):
    shutil.rmtree(environment.home / ".codex")
    report = json.loads(environment.run_command("codex-review", "demo", "--format", "json").stdout)
    evidence = next(finding["evidence"] for finding in report["findings"] if finding["id"] == "C2")
    assert evidence["state"] == "fix_verified"
    assert not evidence["recorded"]


def assert_results_are_recorded(session):
    assert get_evidence_states(session.state) == EXPECTED_STATES
    assert all(evidence.is_recorded for evidence in session.state.evidence.values())


def test_results_are_recorded_if_sandbox_is_not_requested(recorded_session):
    assert_results_are_recorded(recorded_session)


def test_results_are_recorded_if_codex_is_not_installed(environment, monkeypatch):
    environment.apply_environment(monkeypatch)
    monkeypatch.setattr("codex_review.agents.registry.BackendSpec.find_executable", lambda backend: None)
    assert_results_are_recorded(run_demo(use_sandbox=True))


@pytest.mark.parametrize("program", ["codex", "python3"])
def test_results_are_recorded_if_program_fails(environment, monkeypatch, program):
    script = environment.write_file(f"failing/{program}", "#!/bin/sh\nexit 1\n")
    script.chmod(0o755)
    environment.install_program(program, script)
    environment.apply_environment(monkeypatch)
    assert_results_are_recorded(run_demo(use_sandbox=True))


def test_captions_follow_tests_and_their_consequences_in_order(recorded_session):
    expected_prefixes = [
        "Both found C1 blind",
        "An argument is not proof, so Local sent tests for C3, C1, L2.",
        "Recorded results. C3: the test passes on the reviewed code. C1, L2: the test fails, then passes with the fix.",
        "C3 was withdrawn after its test passed. The agents agree on the problem but not on the fix",
        "Recorded results. C2: the test fails as predicted.",
        "One side conceded C2 after its test failed",
        "Recorded results. C1, C2: the test fails, then passes with the fix.",
        "Both sides repeat their positions on C4. At round 10",
    ]
    captions = iter(list_captions(recorded_session))
    for prefix in expected_prefixes:
        assert any(caption.startswith(prefix) for caption in captions), prefix


RULING_CONDITIONS = {
    "before_tests": lambda state: bool(state.pending_cross_examination_sides),
    "during_tests": lambda state: bool(state.pending_test_ids),
    "after_tests": lambda state: state.round == 5,
}


def assert_finished_with_conclusive_results(session):
    assert session.state.is_finished
    assert not session.state.failures
    results = [evidence for state in session.state_history for evidence in state.evidence.values()]
    assert not [evidence for evidence in results if evidence.state == "inconclusive" or evidence.edits_error]


@pytest.mark.parametrize("condition", RULING_CONDITIONS)
@pytest.mark.parametrize("severity", [None, "major"])
@pytest.mark.parametrize("finding_id", EXPECTED_STATES)
def test_demo_finishes_after_ruling_on_tested_finding(finding_id, severity, condition):
    decision = Ruled(id=finding_id, severity=severity)
    assert_finished_with_conclusive_results(run_demo(decision=decision, is_decision_due=RULING_CONDITIONS[condition]))


@pytest.mark.parametrize("choice", ["local", "codex"])
def test_demo_finishes_after_ruling_on_countered_contract(choice):
    session = run_demo(
        decision=ContractRuled(id="C1", choice=choice),
        is_decision_due=lambda state: "C1" in state.contracts and state.contracts["C1"].judgement,
    )
    assert_finished_with_conclusive_results(session)

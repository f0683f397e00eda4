"""`recheck --tests-only`, through the installed command and the real sandbox. The review itself is scripted."""

import shutil
import signal

import pytest

from support.debates import create_finding, create_reproduction
from support.reviewers import BEFORE, Reviewers
from support.waiting import TIMEOUT_SECONDS, wait_until

FIXED = "def mean(total, count):\n    return total / count if count else 0\n"


@pytest.fixture
def run_review(cli, harness, tmp_path):
    """Store a review of `harness.repo` where the installed command finds it."""
    cli.repo = harness.repo
    cli.environment.env["XDG_STATE_HOME"] = str(tmp_path / "home/.local/state")

    def run_with_tests(**reproductions):
        findings = [create_finding(finding_id) for finding_id in ("C1", "C2")]
        harness.reviewers = Reviewers(codex=findings, reproductions=reproductions)
        return harness.run_review().review_directory

    return run_with_tests


def test_exit_code_follows_results_and_nothing_is_stored(cli, server, run_review):
    other_test = create_reproduction("C2", files=[], command=["python3", "-c", "import app; app.total"])
    review_directory = run_review(C1=create_reproduction("C1"), C2=other_test)
    journal = (review_directory / "journal.jsonl").read_bytes()
    for content, expected_exit_code, expected_results in (
        (None, 1, ["C1 still fails", "C2 inconclusive"]),
        (FIXED, 4, ["C1 passes", "C2 inconclusive"]),
        (f"{FIXED}total = 0\n", 0, ["C1 passes", "C2 passes"]),
    ):
        cli.repo.write({"app.py": content} if content else {})
        output = cli.run_command("recheck", "--tests-only", exit_code=expected_exit_code).stdout
        assert [line.partition(":")[0] for line in output.splitlines()] == expected_results
    assert (review_directory / "journal.jsonl").read_bytes() == journal
    wait_until(lambda: list(review_directory.parent.iterdir()) == [review_directory], "the temporary files' deletion")
    assert server.requests == []


def test_review_without_stored_test_exits_with_code_5(cli, run_review):
    run_review()
    assert "no stored test" in cli.run_command("recheck", "--tests-only", exit_code=5).stderr


def test_untested_findings_and_missing_work_are_reported(cli, run_review):
    run_review(C1=create_reproduction("C1"))
    cli.repo.write({"app.py": BEFORE})
    stderr = cli.run_command("recheck", "--tests-only", exit_code=1).stderr
    assert "equals its base version" in stderr
    assert "for lack of a stored test: C2." in stderr


def test_disabled_tests_do_not_run(cli, run_review):
    run_review(C1=create_reproduction("C1"))
    for flag in ("--no-run-tests", "--dry-run"):
        assert flag in cli.run_command("recheck", "--tests-only", flag, exit_code=2).stderr
    cli.environment.env["CI"] = "true"
    assert "where CI is set" in cli.run_command("recheck", "--tests-only", exit_code=2).stderr
    cli.run_command("recheck", "--tests-only", "--run-tests", exit_code=1)


def test_consent_to_run_untrusted_code_is_not_inherited(cli, harness, run_review, monkeypatch):
    monkeypatch.setenv("CI", "true")
    harness.reviewers = Reviewers(codex=[create_finding("C1")], reproductions={"C1": create_reproduction("C1")})
    harness.run_review(run_tests=True)
    assert "Add --run-tests" in cli.run_command("recheck", "--tests-only", exit_code=2).stderr


def test_broken_sandbox_is_inconclusive(cli, run_review):
    run_review(C1=create_reproduction("C1"))
    cli.environment.install_program("codex", shutil.which("false"))
    assert "C1 inconclusive" in cli.run_command("recheck", "--tests-only", exit_code=4).stdout


def test_signal_stops_test_and_deletes_temporary_files(cli, run_review):
    review_directory = run_review(C1=create_reproduction("C1", command=["sh", "-c", "touch started; sleep 600"]))
    reviews_directory = review_directory.parent
    with cli.start_process("recheck", "--tests-only") as process:
        try:
            wait_until(lambda: any(reviews_directory.glob("*/*/*/copy/started")), "the test's start")
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(TIMEOUT_SECONDS) == 130
    wait_until(lambda: list(reviews_directory.iterdir()) == [review_directory], "the temporary files' deletion")

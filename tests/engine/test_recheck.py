import shutil

import pytest

from codex_review.debate.types import SIDES
from codex_review.debate.verdict import get_exit_code
from codex_review.report.markdown import render_markdown_report
from support.debates import create_finding, create_position, create_reply
from support.reviewers import AFTER, Reviewers


def run_recheck(harness, previous_directory, reviewers=None):
    """Modify app.py and return the session of a recheck. `harness.requests` then contains only its requests."""
    harness.requests.clear()
    harness.repo.write({"app.py": f"{AFTER}# after {previous_directory.name}\n"})
    harness.reviewers = reviewers or Reviewers()
    return harness.run_review(previous_directory=previous_directory)


def report_finding_as_fixed(harness, fixed_sides):
    """Make `fixed_sides` reply that C1 is fixed, and the other sides that it is still valid."""
    harness.before_reply = lambda side, request: create_reply(
        positions=[create_position("C1", "invalid" if side in fixed_sides else "valid")]
    )


def test_recheck_classifies_fixed_open_new_and_dismissed_findings(harness):
    harness.reviewers = Reviewers(codex=[create_finding(f"C{number}") for number in (1, 2, 3)], rejected_ids=("C3",))
    first_directory = harness.run_review(max_rounds=1).review_directory
    harness.resume_review(first_directory, rules=(("C3", "dismiss"),))
    reviewers = Reviewers(codex=[create_finding("C4")], rejected_ids=("C1",))
    session = run_recheck(harness, first_directory, reviewers)
    shutil.rmtree(first_directory)
    statuses = {finding.id: finding.status for finding in session.state.findings_by_severity}
    assert statuses == {"C1": "fixed", "C2": "agreed", "C3": "dismissed", "C4": "agreed"}
    assert "Approach C1." in harness.get_prompts("codex")[0]
    assert "Consensus: 1 fixed, 1 still open, 1 new, 1 dismissed." in render_markdown_report(session.state)

    state = run_recheck(harness, session.review_directory, Reviewers(rejected_ids=("C2", "C4"))).state
    assert [finding.id for finding in state.get_findings_by_status("fixed", "dismissed")] == ["C2", "C3", "C4"]


@pytest.mark.parametrize(
    ("fixed_sides", "expected_status", "expected_exit_code"), [(("local",), "unresolved", 3), (SIDES, "fixed", 0)]
)
def test_unresolved_finding_is_inherited_and_gets_only_the_blind_turns(
    harness, fixed_sides, expected_status, expected_exit_code
):
    harness.reviewers = Reviewers(codex=[create_finding("C1", "critical")], rejected_ids=("C1",))
    first_directory = harness.run_review(max_rounds=2, task="Keep the cents.").review_directory
    report_finding_as_fixed(harness, fixed_sides)
    session = run_recheck(harness, first_directory)
    assert session.state.get_finding("C1").status == expected_status
    assert get_exit_code(session.state, "major") == expected_exit_code
    assert len(harness.requests) == 2
    assert "Keep the cents." in harness.get_prompts("codex")[0]
    assert "`id`: C2 first" in harness.get_prompts("codex")[0]
    assert harness.resume_review(session.review_directory, rules=(("C1", "dismiss"),)).state.outcome == "consensus"


@pytest.mark.parametrize(
    ("choice", "expected_status"),
    [("local", "fixed"), ("fixed", "fixed"), ("codex", "agreed"), ("dismiss", "dismissed")],
)
def test_ruling_in_a_recheck_distinguishes_fixed_from_dismissed(harness, choice, expected_status):
    harness.reviewers = Reviewers(codex=[create_finding("C1")])
    first_directory = harness.run_review(max_rounds=1).review_directory
    report_finding_as_fixed(harness, ("local",))
    recheck_directory = run_recheck(harness, first_directory).review_directory
    harness.before_reply = lambda side, request: None
    state = harness.resume_review(recheck_directory, rules=(("C1", choice),)).state
    assert state.outcome == "consensus"
    assert state.get_finding("C1").status == expected_status
    fixed_section = render_markdown_report(state).partition("### Fixed")[2].partition("###")[0]
    assert ("ruling: closed as fixed." in fixed_section) == (expected_status == "fixed")
    assert ("Sided with Local" in fixed_section) == (choice == "local")


def test_inherited_finding_cites_the_current_code(harness):
    harness.reviewers = Reviewers(codex=[create_finding("C1")])
    session = harness.run_review()
    harness.reviewers = Reviewers()
    for line in ("return total / max(count, 1)", "return total / (count or 1)"):
        harness.repo.write({"app.py": f"def mean(total, count):\n    {line}\n"})
        session = harness.run_review(previous_directory=session.review_directory)
        citation = session.state.get_finding("C1").citation
        assert citation.state == "verified"
        assert line in citation.code
        assert f"+    {line}" in citation.diff
    assert citation.note == "the quoted code has changed since"


def test_id_of_a_dropped_finding_is_not_reused_in_later_rechecks(harness):
    harness.reviewers = Reviewers(codex=[create_finding("C1"), create_finding("C6", "minor")], rejected_ids=("C6",))
    first_directory = harness.run_review().review_directory
    second_directory = run_recheck(harness, first_directory).review_directory
    shutil.rmtree(first_directory)
    third_directory = run_recheck(harness, second_directory).review_directory
    reply_with_reused_id = create_reply(findings=[create_finding("C6")], positions=[create_position("C1")])
    harness.before_reply = lambda side, request: reply_with_reused_id if side == "codex" else None
    run_recheck(harness, third_directory)
    assert "`id`: C7 first" in harness.get_prompts("codex")[0]
    assert "C6 is already used" in harness.get_prompts("codex")[1]


def test_ids_are_read_from_the_predecessors_of_a_recheck_that_did_not_record_them(harness, monkeypatch):
    harness.reviewers = Reviewers(codex=[create_finding("C1"), create_finding("C6", "minor")], rejected_ids=("C6",))
    review_directory = harness.run_review().review_directory
    with monkeypatch.context() as patch:
        patch.setattr("codex_review.engine.preparation.get_last_finding_numbers", lambda *_: {})
        for _ in range(2):
            review_directory = run_recheck(harness, review_directory).review_directory
    run_recheck(harness, review_directory)
    assert "`id`: C7 first" in harness.get_prompts("codex")[0]

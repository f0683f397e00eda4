"""The user's own findings and questions in the review loop, with scripted agents."""

import re
import threading

import pytest

from codex_review.debate import events
from codex_review.engine.options import FindingOption, QuestionOption
from support.review_harness import run_interactive_session, wait_for_state
from support.reviewers import get_prompt_round
from support.waiting import TIMEOUT_SECONDS, wait_until

TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3


def create_option(harness, path="app.py", line=2, text="My finding."):
    return FindingOption(harness.repo.path / path, line, text)


def test_finding_added_during_the_blind_reviews_reaches_only_debate_prompts(harness):
    added_event = threading.Event()

    def request_repair_after_the_finding(side, request):
        added_event.wait(TIMEOUT_SECONDS)
        return None if request.conversation else "Not JSON."

    harness.before_reply = request_repair_after_the_finding
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.active_sides)
        session.submit_decision(events.FindingAdded(path="app.py", line=2, text=f"My finding.\x1b[2J {TOKEN}"))
        wait_for_state(session, lambda state: "U1" in state.findings)
        added_event.set()
        wait_for_state(session, lambda state: state.is_finished)
    prompts = [request.prompt for _, request in harness.requests]
    assert [get_prompt_round(prompt) for prompt in prompts if "My finding" in prompt] == [2, 2]
    unfenced_text = re.sub(r"(?s)<<<UNTRUSTED.*?>>>", "", "".join(prompts))
    assert "My finding" not in unfenced_text
    assert TOKEN not in (session.review_directory / "journal.jsonl").read_text()
    assert "\x1b" not in session.state.findings["U1"].why
    assert session.state.contracts["U1"].status == "approved"


@pytest.mark.parametrize(
    ("is_removed_line", "expected_quote"), [(False, "return total / count"), (True, "return total // count")]
)
def test_cited_line_becomes_the_quote(harness, is_removed_line, expected_quote):
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.is_finished)
        session.submit_decision(events.FindingAdded(path="app.py", line=2, text="X", is_removed_line=is_removed_line))
        wait_for_state(session, lambda state: "U1" in state.findings)
    assert session.state.findings["U1"].records[0].quote == expected_quote
    assert session.state.findings["U1"].citation.state == "verified"


def test_rejected_finding_is_reported_with_its_text(harness):
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.is_finished)
        session.submit_decision(events.FindingAdded(path="app.py", line=9, text="Mine.", is_removed_line=True))
        wait_until(lambda: session.rejected_decisions, "the error")
    assert [message for _, message in session.rejected_decisions] == [
        "Cannot add a finding at app.py:9: the change removes no such line. Its text was: Mine."
    ]


@pytest.mark.parametrize(
    ("path", "line", "expected_cause"),
    [
        ("app.py", 3, "has 2 lines"),
        ("missing.py", 1, "is not in the reviewed content"),
        ("../app.py", 1, "is outside"),
        (".env", 1, "is hidden"),
        ("image.bin", 1, "has no text lines"),
    ],
)
def test_invalid_citation_records_nothing(harness, path, line, expected_cause):
    harness.repo.write({".env": "KEY=1\n", "image.bin": "\0\1"})
    review_directory = harness.run_review().review_directory
    journal = (review_directory / "journal.jsonl").read_bytes()
    findings = (create_option(harness), create_option(harness, path, line))
    assert expected_cause in str(harness.resume_review(review_directory, findings=findings).error)
    assert (review_directory / "journal.jsonl").read_bytes() == journal


def test_question_is_sent_as_a_request_only_to_its_recipient(harness):
    review_directory = harness.run_review().review_directory
    harness.requests.clear()
    session = harness.resume_review(review_directory, questions=(QuestionOption("L1", "Which caller?", ("codex",)),))
    [(side, request)] = harness.requests
    assert side == "codex"
    assert '"question": "Which caller?"' in request.prompt
    assert "Rulings are final" not in request.prompt
    assert session.state.outcome == "consensus"


def test_recheck_inherits_the_finding_and_reuses_no_number(harness):
    harness.reviewers.rejected_ids = ("U2",)
    review_directory = harness.run_review().review_directory
    harness.resume_review(review_directory, findings=(create_option(harness),) * 2)
    harness.repo.write({"other.py": "x = 1\n"})
    recheck_directory = harness.run_review(previous_directory=review_directory).review_directory
    state = harness.resume_review(recheck_directory, findings=(create_option(harness),)).state
    assert [finding.id for finding in state.findings.values() if finding.records[0].side == "user"] == ["U1", "U3"]

"""Read markers, follow-ups and the verdict of a review with unread pages."""

import json
from pathlib import Path

import pytest

from codex_review.agents.protocol import AgentFailure, TurnResponse
from codex_review.debate.coverage import get_unread_files
from codex_review.debate.verdict import format_outcome, get_exit_code
from codex_review.report.markdown import render_markdown_report
from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from support.debates import create_finding, create_position, create_reply
from support.review_harness import (
    get_page_number,
    list_required_pages,
    run_interactive_session,
    wait_for_state,
    write_page_files,
)
from support.reviewers import (
    Reviewers,
    create_agreeing_reviewers,
    create_disputing_reviewers,
    extract_read_markers,
    get_prompt_round,
    parse_required_line,
)


@pytest.fixture(autouse=True)
def three_pages(harness):
    write_page_files(harness.repo, 3)


def skip_pages(harness, *page_numbers):
    """Make Codex omit the markers of `page_numbers`."""
    harness.select_pages = lambda side, paths: [
        path for path in paths if side == "local" or get_page_number(path) not in page_numbers
    ]


def script_codex_blind_turns(harness, *replies):
    """Each item of `replies` is the page numbers that Codex reads in one blind turn, and that turn's reply."""
    remaining_replies = iter(replies)

    def create_next_reply(side, request):
        if side == "local" or get_prompt_round(request.prompt):
            return None
        page_numbers, reply = next(remaining_replies)
        skip_pages(harness, *{1, 2, 3}.difference(page_numbers))
        return reply

    harness.reviewers = Reviewers()
    harness.before_reply = create_next_reply


def list_blind_requests(harness, side="codex"):
    return [request for sender, request in harness.requests if sender == side and not get_prompt_round(request.prompt)]


def list_requested_pages(harness, side="codex"):
    return [list_required_pages(request.prompt) for request in list_blind_requests(harness, side)]


def get_titles(state):
    return {finding.id: finding.title for finding in state.findings.values()}


def test_blind_prompt_lists_only_the_pages_of_its_side(harness):
    session = harness.run_review()
    prose = harness.get_prompts("codex")[0].rpartition("\n")[0]
    assert prose.count(f"{session.review_directory}/pages/codex/") == 3
    assert "/pages/local/" not in prose


def test_replied_event_records_the_read_pages(harness):
    skip_pages(harness, 2)
    events = [state.event for state in harness.run_review().state_history if state.event.type == "replied"]
    assert next(event.read_pages for event in events if event.side == "codex") == (1, 3)


def test_follow_up_continues_the_conversation_and_is_neither_a_repair_nor_a_round(harness):
    script_codex_blind_turns(harness, ([1], create_reply()), ([2], create_reply()), ([3], create_reply()))
    session = harness.run_review()
    assert list_requested_pages(harness) == [[1, 2, 3], [2, 3], [3]]
    assert [bool(request.conversation) for request in list_blind_requests(harness)] == [False, True, True]
    assert "reply_rejected" not in [state.event.type for state in session.state_history]
    assert session.state.finding_rounds == {1}
    assert get_exit_code(session.state, "major") == 0


@pytest.mark.parametrize(
    "later_findings",
    [
        [create_finding("C2", title="Second")],
        [create_finding("C1", title="Second")],
        [create_finding("C1", title="First"), create_finding("C2", title="Second")],
        [create_finding("C1", title="Second"), create_finding("C2", title="first ")],
    ],
    ids=["new ID", "reused ID", "listed again", "listed again under another ID"],
)
def test_follow_up_keeps_the_earlier_findings_once(harness, later_findings):
    first_reply = create_reply(findings=[create_finding("C1", title="First")])
    script_codex_blind_turns(harness, ([1, 2], first_reply), ([3], create_reply(findings=later_findings)))
    assert get_titles(harness.run_review().state) == {"C1": "First", "C2": "Second"}


def test_follow_up_can_withdraw_an_earlier_finding(harness):
    findings = [create_finding("C1")]
    withdrawal = create_reply(findings=findings, positions=[create_position("C1", "invalid")])
    script_codex_blind_turns(harness, ([1], create_reply(findings=findings)), ([2, 3], withdrawal))
    assert harness.run_review().state.get_finding("C1").status == "withdrawn"


def test_lost_conversation_restarts_with_the_unread_pages_and_the_kept_findings(harness):
    def lose_conversation(side, request):
        if side == "codex" and request.conversation and not get_prompt_round(request.prompt):
            skip_pages(harness)
            raise AgentFailure("lost", "The conversation does not exist.", "")

    skip_pages(harness, 3)
    harness.before_reply = lose_conversation
    assert harness.run_review().state.outcome == "consensus"
    prompt = list_blind_requests(harness)[-1].prompt
    assert list_required_pages(prompt) == [3]
    assert "Project root" in prompt
    assert "Problem C2" in prompt


def test_unread_page_ends_unresolved_after_two_follow_ups_and_the_debate(harness):
    skip_pages(harness, 3)
    state = harness.run_review().state
    assert list_requested_pages(harness) == [[1, 2, 3], [3], [3]]
    assert get_exit_code(state, "major") == 3
    assert [finding.status for finding in state.findings.values()] == ["agreed"] * 3
    assert format_outcome(state).endswith(". Codex has not read part03.py.")


def test_blocked_reply_that_read_some_pages_gets_a_follow_up(harness):
    script_codex_blind_turns(harness, ([1], create_reply(blocked="Truncated.")), ([2, 3], create_reply()))
    state = harness.run_review().state
    assert state.outcome == "consensus"
    assert state.notices == ()


def test_headline_escapes_the_name_of_an_unread_file(harness):
    harness.repo.write({"z\n# [x](y) <b>.py": "x = 1\n"})
    skip_pages(harness, 3)
    state = harness.run_review().state
    assert "\n" not in format_outcome(state)
    assert "Codex has not read `part03.py`, `z # [x](y) <b>.py`." in render_markdown_report(state)


def test_agent_that_read_no_page_fails_and_resume_keeps_its_findings(harness):
    skip_pages(harness, 1, 2, 3)
    session = harness.run_review()
    assert get_exit_code(session.state, "never") == 4
    assert session.state.failures["codex"].kind == "unread"
    assert len(list_blind_requests(harness)) == 3
    script_codex_blind_turns(harness, ([1, 2, 3], create_reply()))
    state = harness.resume_review(session.review_directory).state
    assert state.outcome == "consensus"
    assert {"C1", "C2"} <= state.findings.keys()


@pytest.mark.parametrize("is_first_reply_valid", [True, False])
def test_turn_that_searched_for_markers_earns_none_and_invalidates_the_codes(harness, is_first_reply_valid):
    codes = []

    def repeat_searched_codes(side, request):
        if side == "local":
            return None
        if is_first_turn := not codes:
            codes.extend(
                extract_read_markers(Path(path).read_text() for path in parse_required_line(request.prompt)["read"])
            )
        text = json.dumps(create_reply(read_markers=codes)) if is_first_reply_valid or not is_first_turn else "LGTM"
        return TurnResponse(text, None, has_read_files=True, has_searched_markers=is_first_turn)

    harness.before_reply = repeat_searched_codes
    assert harness.run_review().state.failures["codex"].kind == "unread"


def test_review_without_pages_must_still_read_a_file(harness):
    response = TurnResponse(json.dumps(create_reply()), None, has_read_files=False)
    harness.before_reply = lambda side, request: response
    harness.repo.commit()
    assert "read no file" in harness.run_review(task="Is mean() correct?").state.failures["codex"].cause


@pytest.mark.parametrize("rejected_ids", [(), ("C1",)], ids=["settled", "concluded"])
def test_resume_of_a_finished_review_reads_the_unread_page_and_debates_its_findings(harness, rejected_ids):
    harness.reviewers = create_disputing_reviewers(rejected_ids=rejected_ids)
    skip_pages(harness, 3)
    review_directory = harness.run_review(max_rounds=2).review_directory
    late_findings = [create_finding("C1"), create_finding("C2", "minor", title="Late"), create_finding("C3")]
    script_codex_blind_turns(harness, ([3], create_reply(findings=late_findings)))
    harness.requests.clear()
    state = harness.resume_review(review_directory).state
    assert list_requested_pages(harness) == [[3]]
    assert list_requested_pages(harness, "local") == []
    assert get_unread_files(state, "codex") == []
    assert get_titles(state) == {"L1": "Problem L1", "C1": "Problem C1", "C2": "Late", "C3": "Problem C3"}
    assert state.get_finding("C2").has_all_positions
    assert state.get_finding("C3").status == "agreed"
    assert any("Why C3" in prompt for prompt in harness.get_prompts("codex"))
    assert state.outcome == ("unresolved" if rejected_ids else "consensus")


def test_resume_that_reads_nothing_more_stays_unresolved(harness):
    skip_pages(harness, 3)
    review_directory = harness.run_review().review_directory
    harness.requests.clear()
    assert harness.resume_review(review_directory).state.outcome == "unresolved"
    assert list_requested_pages(harness) == [[3], [3]]


def test_interactive_resume_reads_the_unread_page_without_a_pause(harness):
    skip_pages(harness, 3)
    review_directory = harness.run_review().review_directory
    skip_pages(harness)
    with run_interactive_session(harness.create_resume_worker(review_directory)) as session:
        wait_for_state(session, lambda state: state.outcome == "consensus")
    assert not any(state.is_paused for state in session.state_history)


def test_more_rounds_also_reads_the_unread_page(harness):
    harness.reviewers = create_disputing_reviewers()
    skip_pages(harness, 3)
    review_directory = harness.run_review(max_rounds=2).review_directory
    harness.reviewers = create_disputing_reviewers(rejected_ids=())
    skip_pages(harness)
    assert harness.resume_review(review_directory, more_rounds=True, idle_timeout=5).state.outcome == "consensus"


def test_crash_while_reading_after_a_review_without_findings_loses_no_late_finding(harness):
    harness.reviewers = Reviewers()
    harness.select_pages = lambda side, paths: [path for path in paths if get_page_number(path) == 1]
    original = harness.run_review()
    harness.reviewers = create_agreeing_reviewers()
    harness.select_pages = lambda side, paths: paths[:1]
    assert harness.resume_review(original.review_directory).state.outcome == "consensus"
    journal_path = original.review_directory / review_store.JOURNAL_FILE_NAME
    lines = journal_path.read_bytes().splitlines(keepends=True)
    for line_count in range(len(original.state_history), len(lines)):
        journal_path.write_bytes(b"".join(lines[:line_count]))
        state = harness.resume_review(original.review_directory).state
        assert state.outcome == "consensus", line_count
        assert {contract.id for contract in state.settled_contracts} == {"C1", "C2", "L2"}, line_count
        assert read_journal(journal_path)[-1] == state, line_count

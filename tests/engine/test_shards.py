"""A blind review that is split into shards. Twelve pages make three shards of four pages."""

import threading
from collections import Counter

import pytest

from codex_review.agents.protocol import AgentFailure
from codex_review.debate.coverage import get_shard_progress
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
from support.reviewers import Reviewers, get_prompt_round, parse_required_line
from support.waiting import TIMEOUT_SECONDS, wait_until

SHARD_COUNT = 3


def get_shard_index(request):
    """Return None for a debate turn."""
    pages = list_required_pages(request.prompt)
    return (pages[0] - 1) // 4 if pages else None


def report_shard_findings(side, request):
    """Every shard uses the same IDs, for one finding of its own and one that all shards report."""
    if (index := get_shard_index(request)) is None:
        return None
    prefix = side[0].upper()
    findings = [create_finding(f"{prefix}1", title=f"{side} shard {index}"), create_finding(f"{prefix}2", "minor")]
    return create_reply(f"Shard {index}.", findings=findings)


def list_shard_requests(harness, side="codex"):
    indexes = [get_shard_index(request) for sender, request in harness.requests if sender == side]
    return [index for index in indexes if index is not None]


def get_statuses(state, side="codex"):
    return [shard.status for shard in get_shard_progress(state, side)]


def get_max_turn_count(states, side="codex"):
    return max(len(state.get_turns(side)) for state in states)


@pytest.fixture(autouse=True)
def twelve_pages(harness):
    write_page_files(harness.repo, 12)
    harness.reviewers = Reviewers()
    harness.before_reply = report_shard_findings


def test_each_shard_is_a_new_conversation_with_its_own_pages_and_the_whole_file_list(harness):
    assert harness.run_review().state.outcome == "consensus"
    requests = [request for side, request in harness.requests if side == "codex"][:SHARD_COUNT]
    assert sorted(list_required_pages(item.prompt) for item in requests) == [
        [1, 2, 3, 4],
        [5, 6, 7, 8],
        [9, 10, 11, 12],
    ]
    assert [request.conversation for request in requests] == [None] * SHARD_COUNT
    assert [request.prompt.count("\n  part") for request in requests] == [12] * SHARD_COUNT


def test_shards_of_both_sides_run_concurrently(harness):
    barrier = threading.Barrier(2 * SHARD_COUNT, timeout=TIMEOUT_SECONDS)

    def wait_for_all_shards(side, request):
        if get_shard_index(request) is not None:
            barrier.wait()

    harness.before_reply = wait_for_all_shards
    assert harness.run_review().state.outcome == "consensus"


@pytest.mark.parametrize("jobs", [1, 2])
def test_jobs_limits_the_concurrent_shards_of_a_side(harness, jobs):
    assert get_max_turn_count(harness.run_review(jobs=jobs).state_history) == jobs


@pytest.mark.parametrize("finishing_order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_finding_ids_are_independent_of_the_finishing_order(harness, finishing_order):
    releases = [threading.Event() for _ in range(SHARD_COUNT)]

    def wait_for_release(side, request):
        if side == "codex" and (index := get_shard_index(request)) is not None:
            assert releases[index].wait(TIMEOUT_SECONDS)
        return report_shard_findings(side, request)

    harness.before_reply = wait_for_release
    with run_interactive_session(harness.create_start_worker()) as session:
        for index in finishing_order:
            releases[index].set()
            wait_for_state(session, lambda state, index=index: get_statuses(state)[index] == "finished")
        wait_for_state(session, lambda state: state.is_finished)
    titles = {key: finding.title for key, finding in session.state.findings.items() if key.startswith("C")}
    assert titles == {"C1": "codex shard 0", "C2": "Problem C2", "C3": "codex shard 1", "C4": "codex shard 2"}


def test_withdrawal_in_one_shard_does_not_withdraw_the_same_finding_of_another(harness):
    def withdraw_in_shard_1(side, request):
        if side == "local" or (index := get_shard_index(request)) not in (0, 1):
            return None
        return create_reply(findings=[create_finding("C1")], positions=[create_position("C1", "invalid")] * index)

    harness.before_reply = withdraw_in_shard_1
    statuses = {key: finding.status for key, finding in harness.run_review().state.findings.items()}
    assert statuses == {"C1": "agreed", "C2": "withdrawn"}


def test_debate_continues_one_conversation_that_is_told_once_of_the_other_shards_findings(harness):
    history = harness.run_review().state_history
    events = [state.event for state in history if state.event.type == "replied" and state.event.side == "local"]
    requests = [request for side, request in harness.requests if side == "local" and get_prompt_round(request.prompt)]
    assert {item.conversation.id for item in requests} == {item.conversation.id for item in events if item.shard == 0}
    assert '{"finding": "L4", "title": "local shard 2"' in requests[0].prompt
    assert sum("local shard 2" in request.prompt for request in requests) == 1


def test_usage_totals_include_all_shards(harness):
    harness.tokens_per_turn = 100
    agent_state = harness.run_review().state.agent_states["codex"]
    assert agent_state.call_count == len(harness.get_prompts("codex"))
    assert agent_state.token_count == 100 * len(harness.get_prompts("codex"))


def test_only_the_first_shard_answers_the_inherited_findings(harness):
    harness.repo.commit({"app.py": "x = 1\n"})
    harness.repo.write({"app.py": "x = 2\n"})
    harness.before_reply = lambda side, request: None
    harness.reviewers = Reviewers(codex=[create_finding("C1")], rejected_ids=())
    previous_directory = harness.run_review().review_directory
    harness.repo.write({f"new{index}.py": f"value = {index:040}\n" * 450 for index in range(8)})
    harness.reviewers = Reviewers(rejected_ids=("C1",))
    harness.before_reply = lambda side, request: (
        create_reply(positions=[create_position("C1")]) if get_shard_index(request) == 1 else None
    )
    harness.requests.clear()
    state = harness.run_review(previous_directory=previous_directory, jobs=1).state
    assert [parse_required_line(prompt)["positions"] for prompt in harness.get_prompts("codex")] == [["C1"], []]
    assert state.get_finding("C1").status == "fixed"


def test_resume_after_a_failed_shard_repeats_no_finished_shard(harness):
    def fail_shard_1(side, request):
        if side == "codex" and get_shard_index(request) == 1:
            raise AgentFailure("server", "Internal server error.", "Retry.")
        return report_shard_findings(side, request)

    harness.before_reply = fail_shard_1
    session = harness.run_review(jobs=1)
    assert session.state.outcome == "failed"
    assert get_statuses(session.state) == ["finished", "failed", "pending"]
    harness.before_reply = report_shard_findings
    harness.requests.clear()
    assert len(harness.resume_review(session.review_directory).state.findings) == 8
    assert list_shard_requests(harness) == [1, 2]
    assert list_shard_requests(harness, "local") == []


def test_rate_limited_shard_is_retried_and_the_rest_run_one_at_a_time(harness):
    def limit_first_requests(side, request):
        if side == "codex" and get_shard_index(request) in (0, 1) and not request.conversation:
            wait_until(lambda: len(list_shard_requests(harness)) >= 2, "two concurrent shards")
            raise AgentFailure("rate_limit", "Too many requests.", "Wait.")

    harness.before_reply = limit_first_requests
    history = harness.run_review(jobs=2).state_history
    assert history[-1].outcome == "consensus"
    assert list_shard_requests(harness)[2:] == [0, 1, 2]
    assert get_max_turn_count(state for state in history if state.rate_limited_sides) == 1


def test_persistent_rate_limit_fails_the_review(harness):
    def limit_codex(side, request):
        if side == "codex":
            raise AgentFailure("rate_limit", "Too many requests.", "Wait.")

    harness.before_reply = limit_codex
    assert harness.run_review().state.failures["codex"].kind == "rate_limit"
    assert len(harness.get_prompts("codex")) == SHARD_COUNT + 1


def test_shard_that_read_nothing_leaves_the_review_unresolved_until_a_resume(harness):
    harness.select_pages = lambda side, paths: [path for path in paths if get_page_number(path) < 9]
    session = harness.run_review()
    assert session.state.outcome == "unresolved"
    harness.select_pages = lambda side, paths: paths
    harness.requests.clear()
    state = harness.resume_review(session.review_directory).state
    assert list_shard_requests(harness) == [2]
    assert state.outcome == "consensus"
    assert state.findings.keys() == session.state.findings.keys()


def test_resume_after_a_crash_at_any_event_neither_loses_nor_repeats_a_shard_turn(harness):
    harness.select_pages = lambda side, paths: paths[:3]  # each shard needs one follow-up
    original = harness.run_review(jobs=2)
    expected_report = render_markdown_report(original.state)
    expected_requests = Counter((side, get_shard_index(request)) for side, request in harness.requests)
    journal_path = original.review_directory / review_store.JOURNAL_FILE_NAME
    lines = journal_path.read_bytes().splitlines(keepends=True)
    for line_count in range(1, len(lines)):
        events = [state.event for state in original.state_history[:line_count]]
        completed_requests = Counter((event.side, event.shard) for event in events if event.type == "replied")
        journal_path.write_bytes(b"".join(lines[:line_count]))
        harness.requests.clear()
        state = harness.resume_review(original.review_directory).state
        requests = Counter((side, get_shard_index(request)) for side, request in harness.requests)
        assert render_markdown_report(state) == expected_report, line_count
        assert requests + completed_requests == expected_requests, line_count
        assert read_journal(journal_path)[-1] == state, line_count


def test_journal_restores_every_state_with_concurrent_shards(harness):
    session = harness.run_review()
    assert read_journal(session.review_directory / review_store.JOURNAL_FILE_NAME) == session.state_history


def test_shard_prompt_contains_no_reply_of_another_shard_or_side(harness):
    harness.select_pages = lambda side, paths: paths[:3]
    harness.run_review(jobs=1)
    blind_prompts = [request.prompt for _, request in harness.requests if not get_prompt_round(request.prompt)]
    assert len(blind_prompts) == 4 * SHARD_COUNT
    assert [prompt for prompt in blind_prompts if "Why " in prompt or " shard 0" in prompt] == []

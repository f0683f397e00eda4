"""A reviewer changes in mid-review, or a failed turn is retried at the reset time. The agents are scripted."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from codex_review.agents.failures import create_failure
from codex_review.agents.protocol import HealthCheck
from codex_review.debate import events as ev
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.engine.options import SettingsOverrides
from codex_review.engine.reviewer_selection import resolve_changed_agents
from codex_review.engine.session import Session
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from codex_review.report.summary_report import render_summary_report
from codex_review.storage.review_store import JOURNAL_FILE_NAME
from support.review_harness import (
    ScriptedAgent,
    list_required_pages,
    run_interactive_session,
    wait_for_state,
    write_page_files,
)
from support.reviewers import AFTER, get_prompt_round
from support.waiting import TIMEOUT_SECONDS, wait_until

RESET_TIMESTAMP = 4e9
NEW_MODEL = SettingsOverrides(model="new")
CHANGE_EVENT = ev.Resumed(agents={"codex": AgentSettings(program="codex", model="new")})


def fail_codex_once(harness, round_number, reset_timestamp=None):
    def raise_failure(side, request):
        if side == "codex" and get_prompt_round(request.prompt) == round_number:
            harness.before_reply = lambda side, request: None
            raise create_failure("codex", "usage_limit", reset_timestamp=reset_timestamp)

    harness.before_reply = raise_failure


def run_failed_review(harness, round_number=2, reset_timestamp=None):
    fail_codex_once(harness, round_number, reset_timestamp)
    session = harness.run_review(model="old")
    assert list(session.state.failures) == ["codex"]
    harness.requests.clear()
    return session.review_directory


def read_journal_bytes(directory):
    return (directory / JOURNAL_FILE_NAME).read_bytes()


def test_new_agent_gets_a_recap_and_the_buffered_reply_is_kept(harness):
    session = harness.resume_review(run_failed_review(harness), agent_overrides=NEW_MODEL)
    side, request = harness.requests[0]
    assert session.state.outcome == "consensus"
    assert (side, request.conversation) == ("codex", None)
    assert "You are rejoining" in request.prompt
    assert 2 not in map(get_prompt_round, harness.get_prompts("local"))
    assert all(request.conversation for side, request in harness.requests if side == "local")
    assert sum(isinstance(state.event, ev.Resumed) for state in session.state_history) == 1


def test_new_agent_is_blind_in_round_1(harness):
    harness.resume_review(run_failed_review(harness, 0), agent_overrides=NEW_MODEL)
    side, request = harness.requests[0]
    assert (side, request.conversation) == ("codex", None)
    assert harness.reviewers.local[1]["title"] not in request.prompt
    assert list_required_pages(request.prompt) == [1]


def test_reports_name_the_rounds_of_each_agent(harness):
    state = harness.resume_review(run_failed_review(harness), agent_overrides=NEW_MODEL).state
    history = json.loads(render_json_report(state))["agents"]["codex"]["history"]
    assert [(item["model"], item["rounds"]) for item in history] == [("old", [1]), ("new", [2, 3])]
    expected = "Codex: Codex (`old`) took 1 turn in round 1; then Codex (`new`) took 2 turns in rounds 2–3."
    assert expected in render_markdown_report(state)
    assert expected in render_summary_report(state)


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ({"agent_overrides": SettingsOverrides(model="--evil")}, "Invalid model"),
        ({"agent_overrides": SettingsOverrides(local="claude", local_effort="none")}, "Invalid local effort"),
        ({"agent_overrides": SettingsOverrides(profile="absent")}, "no profile named absent"),
        ({"agent_overrides": NEW_MODEL, "should_wait": True}, "Cannot combine --wait"),
        ({"should_wait": True}, "has no reset time"),
    ],
)
def test_invalid_option_records_nothing(harness, options, expected_error):
    directory = run_failed_review(harness)
    journal = read_journal_bytes(directory)
    assert expected_error in str(harness.resume_review(directory, **options).error)
    assert read_journal_bytes(directory) == journal


def test_finished_review_needs_a_decision_for_a_change(harness):
    directory = harness.run_review().review_directory
    assert "is finished" in str(harness.resume_review(directory, agent_overrides=NEW_MODEL).error)
    assert harness.resume_review(directory, agent_overrides=NEW_MODEL, note="Why?").state.reviewer_changes


def test_other_program_drops_the_model_and_default_resets_it():
    local = AgentSettings(program="claude", model="opus", effort="max")
    settings = Settings(local=local, codex=AgentSettings(program="codex", model="old", effort="low"))
    assert resolve_changed_agents(settings, SettingsOverrides(local="claude")) == {}
    assert resolve_changed_agents(settings, SettingsOverrides(local="codex", model="default")) == {
        "local": AgentSettings(program="codex"),
        "codex": AgentSettings(program="codex", effort="low"),
    }


def test_only_the_changed_side_is_checked_again_and_a_failed_check_calls_no_model(harness, monkeypatch):
    fail_codex_once(harness, 3)
    checked_sides, checks = [], [HealthCheck("login", "", create_failure("codex", "login").failure)]
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.failures)
        monkeypatch.setattr(ScriptedAgent, "run_health_checks", lambda self: checked_sides.append(self.side) or checks)
        harness.requests.clear()
        session.submit_decision(CHANGE_EVENT)
        wait_for_state(session, lambda state: state.failures and state.failures["codex"].kind == "login")
        assert not harness.requests
        checks.clear()
        session.submit_decision(ev.Resumed(agents={"codex": AgentSettings(program="codex")}))
        wait_for_state(session, lambda state: state.is_finished)
    assert checked_sides == ["codex", "codex"]


def test_change_waits_for_the_running_shard_and_keeps_its_pages(harness):
    write_page_files(harness.repo, 7)
    release_event, kept_pages = threading.Event(), []

    def fail_first_shard(side, request):
        if side == "codex" and not release_event.is_set():
            if 1 in (pages := list_required_pages(request.prompt)):
                raise create_failure("codex", "usage_limit")
            kept_pages.extend(pages)
            release_event.wait(TIMEOUT_SECONDS)

    harness.before_reply = fail_first_shard
    with run_interactive_session(harness.create_start_worker()) as session:
        wait_for_state(session, lambda state: state.failures and kept_pages)
        harness.requests.clear()
        session.submit_decision(CHANGE_EVENT)
        wait_until(session.command_queue.empty, "the worker to receive the change")
        release_event.set()
        wait_for_state(session, lambda state: state.is_finished)
    assert session.state.reviewer_changes[0].previous.turn_rounds == (1,)
    assert not {page for prompt in harness.get_prompts("codex") for page in list_required_pages(prompt)} & {*kept_pages}
    assert not session.state.has_unread_pages


@pytest.mark.parametrize(("model", "is_continued"), [("old", True), ("new", True), ("third", False)])
def test_next_review_inherits_the_findings_but_not_the_result_or_the_coverage(harness, model, is_continued):
    harness.repo.git("checkout", "-b", "feature")
    harness.repo.commit({"app.py": AFTER}, "Add the feature")
    changed = harness.resume_review(run_failed_review(harness), agent_overrides=NEW_MODEL).state
    harness.reviewers.local = harness.reviewers.codex = []
    start = harness.run_review(model=model).state.start
    assert start.id != changed.start.id
    assert len(start.inherited_findings) == (3 if is_continued else 0)
    assert start.reading_plan.pages
    assert not start.reading_plan.inherited_files


def test_wait_retries_once_when_the_wall_clock_reaches_the_reset_time(harness):
    directory, clock = run_failed_review(harness, 2, RESET_TIMESTAMP), [0]
    fail_codex_once(harness, 2, RESET_TIMESTAMP)
    work = harness.create_resume_worker(directory, should_wait=True)
    session = Session("live", work, is_interactive=False, get_time=lambda: clock[0])
    with ThreadPoolExecutor() as executor:
        future = executor.submit(session.run_worker)
        try:
            wait_until(lambda: session.retry_timestamp == RESET_TIMESTAMP, "the scheduled retry")
            assert not harness.requests
            clock[0] = RESET_TIMESTAMP
            future.result(TIMEOUT_SECONDS)
        finally:
            session.request_stop()
    assert [side for side, _ in harness.requests] == ["codex"]
    assert session.state.outcome == "failed"


def test_wait_retries_at_once_after_the_reset_time(harness):
    assert harness.resume_review(run_failed_review(harness, 2, 1), should_wait=True).state.outcome == "consensus"


@pytest.mark.parametrize(
    "cancel_wait",
    [
        Session.request_stop,
        lambda item: item.request_wait(False),
        lambda item: item.submit_decision(ev.Noted(text="x")),
    ],
    ids=["stop", "key", "decision"],
)
def test_cancelled_wait_keeps_the_failure(harness, cancel_wait):
    directory = run_failed_review(harness, 2, RESET_TIMESTAMP)
    with run_interactive_session(harness.create_resume_worker(directory, should_wait=True)) as session:
        wait_until(lambda: session.retry_timestamp, "the scheduled retry")
        cancel_wait(session)
        wait_until(lambda: session.retry_timestamp is None, "the cancellation")
    assert session.state.failures["codex"].reset_timestamp == RESET_TIMESTAMP
    assert not harness.requests

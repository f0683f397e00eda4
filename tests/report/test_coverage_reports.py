"""Coverage and skipped contracts in the reports, the final summary and the headless progress."""

import json
from itertools import pairwise

import pytest

from codex_review.cli.final_summary import format_final_summary
from codex_review.cli.progress import describe_latest_event
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from codex_review.report.sarif import render_sarif_report
from support.debates import Debate
from support.review_harness import get_page_number, write_page_files
from support.reviewers import BEFORE, Reviewers, create_disputing_reviewers

SKIPPED_FILE = "part06.py"


def get_progress_lines(session):
    state_pairs = pairwise([None, *session.state_history])
    return [line for previous_state, state in state_pairs for line in describe_latest_event(state, previous_state)]


def get_settled_lines(session):
    return [line for line in get_progress_lines(session) if line.startswith("Findings settled: ")]


@pytest.fixture
def incomplete_session(harness):
    """A finished review without findings, in which Codex has not read one page."""
    harness.reviewers = Reviewers()
    write_page_files(harness.repo, 8)
    harness.select_pages = lambda side, paths: [path for path in paths if (side, get_page_number(path)) != ("codex", 6)]
    return harness.run_review()


def test_json_and_sarif_list_the_readers_of_each_file_and_the_optional_files(harness):
    harness.repo.write({"uv.lock": "version = 1\n"})
    state = harness.run_review().state
    expected = {
        "complete": True,
        "files": {"app.py": ["local", "codex"]},
        "inherited": [],
        "not_required": {"uv.lock": "lock file"},
    }
    assert json.loads(render_json_report(state))["coverage"] == expected
    assert json.loads(render_sarif_report(state))["runs"][0]["properties"]["coverage"] == expected


def test_coverage_of_a_plan_review_is_null(harness):
    state = harness.run_review(plan="Add a cache.").state
    assert json.loads(render_json_report(state))["coverage"] is None
    assert "Coverage" not in render_markdown_report(state)


def test_no_report_presents_unread_code_as_a_pass(incomplete_session):
    state = incomplete_session.state
    coverage = json.loads(render_json_report(state))["coverage"]
    assert coverage["complete"] is False
    assert coverage["files"][SKIPPED_FILE] == ["local"]

    markdown = render_markdown_report(state)
    assert "Consensus" not in markdown
    assert "both agents read 8 of 9 required files (pages: Local 8/8, Codex 7/8)" in markdown
    assert f"- Codex has not read `{SKIPPED_FILE}`." in markdown

    [run] = json.loads(render_sarif_report(state))["runs"]
    assert run["invocations"][0]["executionSuccessful"] is False
    assert "results" not in run


def test_final_summary_suggests_only_resume_for_unread_pages(incomplete_session):
    state = incomplete_session.state
    summary_lines = format_final_summary(state, None, "").splitlines()
    assert summary_lines[1:] == [f"Read the unread pages: codex-review resume {state.start.id}"]


def test_progress_names_each_shard_and_follow_up(incomplete_session):
    lines = get_progress_lines(incomplete_session)
    assert "To read: 8 pages in 2 shards" in lines
    assert "Round 1: Local (shard 2) has read 4 of 4 pages" in lines
    assert "Round 1: Codex (shard 2) has read 3 of 4 pages" in lines
    assert lines.count("Round 1: Codex (shard 2) is sent back to 1 unread page") == 2
    assert get_settled_lines(incomplete_session) == ["Findings settled: no findings, but code is unread."]


def test_resume_announces_the_findings_only_after_the_unread_pages(incomplete_session, harness):
    harness.select_pages = lambda side, paths: paths
    lines = get_progress_lines(harness.resume_review(incomplete_session.review_directory))
    assert lines[-1] == "Findings settled: no findings."
    assert "Round 1: Codex (shard 2) has read 4 of 4 pages" in lines


def test_change_of_only_lock_files_says_that_nothing_needed_reading(harness):
    harness.reviewers = Reviewers()
    harness.repo.write({"app.py": BEFORE, "uv.lock": "version = 1\n"})
    session = harness.run_review()
    assert "Nothing needed reading" in format_final_summary(session.state, None, "")
    assert "**Not required reading:** `uv.lock` (lock file)" in render_markdown_report(session.state)


def test_findings_are_announced_once_and_before_any_draft(harness):
    session = harness.run_review()
    [settled_line] = get_settled_lines(session)
    lines = get_progress_lines(session)
    assert settled_line.endswith(". Contracts follow.")
    assert not any("drafted" in line for line in lines[: lines.index(settled_line)])
    assert any("drafted" in line for line in lines)


def test_announcement_after_the_round_limit_counts_the_unresolved_finding(harness):
    harness.reviewers = create_disputing_reviewers()
    assert get_settled_lines(harness.run_review(max_rounds=3)) == [
        "Findings settled: 1 agreed (1 major), 1 unresolved."
    ]


def test_findings_are_not_announced_while_a_side_has_not_finished_its_review():
    debate = Debate().submit_reply("local").submit_reply("codex", done=False)
    assert get_settled_lines(debate) == []
    assert get_settled_lines(debate.submit_reply("codex")) == ["Findings settled: no findings."]


def test_review_without_contracts_says_how_to_add_them(harness):
    state = harness.run_review(contracts=False).state
    command = f"codex-review resume {state.start.id} --contracts"
    assert f"Skipped: the review ran with `--no-contracts`. To add them: `{command}`" in render_markdown_report(state)
    assert command in format_final_summary(state, None, "")
    assert json.loads(render_json_report(state))["settings"]["contracts"] is False


def test_clean_review_without_contracts_does_not_suggest_adding_them(harness):
    harness.reviewers = Reviewers()
    assert "--contracts" not in format_final_summary(harness.run_review(contracts=False).state, None, "")

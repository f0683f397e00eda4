"""`list`, `show`, `report`, `replay` and `rm`, on reviews by scripted agents."""

import json

import pytest

from codex_review.cli.review_table import format_review_table
from codex_review.storage import review_store


def test_list_prints_the_newest_review_first(run_main, harness):
    first_id, second_id = (harness.run_review(is_full=True).review_directory.name for _ in range(2))
    assert [line.split()[0] for line in run_main("list").stdout.splitlines()] == ["ID", second_id, first_id]


def test_list_includes_the_verdict_of_a_rejected_plan(run_main, harness):
    harness.resume_review(harness.run_review(plan="Divide.").review_directory, plan_verdict="rejected")
    [summary] = json.loads(run_main("list", "--format", "json").stdout)
    assert summary["result"].startswith("rejected, ")


@pytest.mark.parametrize("command", ["report", "show"])
def test_latest_review_is_printed_by_default(run_main, harness, command):
    harness.run_review()
    review_id = harness.run_review(task="Second").review_directory.name
    exit_code, stdout, _ = run_main(command)
    assert exit_code == 0
    assert "**Task:** Second" in stdout
    assert stdout == run_main("report", review_id).stdout


def test_report_accepts_an_uppercase_id_prefix_and_applies_fail_on(run_main, harness):
    review_id = harness.run_review().review_directory.name
    assert run_main("report", review_id[:6].upper(), "--fail-on", "major").exit_code == 1


@pytest.mark.parametrize("file_name", ["out.sarif", "out.sarif.json"])
def test_report_format_is_inferred_from_the_output_extension(run_main, harness, tmp_path, file_name):
    harness.run_review()
    exit_code, stdout, _ = run_main("report", "--output", tmp_path / file_name)
    assert exit_code == 0
    assert stdout == ""
    assert len(json.loads((tmp_path / file_name).read_text())["runs"][0]["results"]) == 3


def test_exported_journal_replays_after_its_review_is_deleted(run_main, harness, tmp_path):
    review_id = harness.run_review().review_directory.name
    expected_report = run_main("report").stdout
    run_main("report", "--format", "journal", "--output", tmp_path / "export")
    assert run_main("rm", review_id).exit_code == 0
    exit_code, stdout, _ = run_main("replay", tmp_path / "export")
    assert exit_code == 0
    assert stdout == expected_report


def test_rm_deletes_all_given_reviews(run_main, harness):
    review_ids = [harness.run_review(is_full=True).review_directory.name for _ in range(2)]
    assert run_main("rm", *review_ids).exit_code == 0
    assert not list(review_store.get_reviews_directory().iterdir())


def test_rm_deletes_nothing_if_one_id_is_unknown(run_main, harness):
    review_directory = harness.run_review().review_directory
    assert run_main("rm", review_directory.name, "unknown").exit_code == 2
    assert review_directory.exists()


def test_demo_report_is_labelled_as_scripted(run_main):
    exit_code, report, _ = run_main("demo")
    assert exit_code == 3
    assert "two scripted agents, no model" in report


def test_demo_is_listed_only_with_all(run_main):
    run_main("demo")
    assert run_main("list", "--format", "json").stdout == "[]\n"
    assert len(json.loads(run_main("list", "--all", "--format", "json").stdout)) == 1


@pytest.mark.parametrize("command", ["resume", "recheck", "implement"])
def test_demo_cannot_be_continued(run_main, command):
    review_id = json.loads(run_main("demo", "--format", "json").stdout)["id"]
    exit_code, _, stderr = run_main(command, review_id)
    assert exit_code == 2
    assert "is a demo" in stderr


def test_summary_without_the_new_fields_is_rebuilt_and_cached(run_main, harness):
    summary_path = harness.run_review().review_directory / "summary.json"
    expected_summary = json.loads(summary_path.read_text())
    old_keys = ("id", "root", "started", "mode", "scope", "status", "result")
    summary_path.write_text(json.dumps({key: expected_summary[key] for key in old_keys}))
    assert json.loads(run_main("list", "--format", "json").stdout) == [expected_summary]
    assert json.loads(summary_path.read_text()) == expected_summary


def test_table_has_the_branch_commit_and_result_at_80_columns(harness):
    harness.run_review()
    [summary] = review_store.list_summaries(None)
    table = format_review_table([summary], 80, include_root=True)
    assert max(map(len, table.splitlines())) <= 80
    assert f"{summary.branch}  " in table
    assert summary.commit[:7] in table
    assert summary.result in table


def test_unmatched_exclude_pattern_gives_a_notice(run_main, harness):
    harness.run_review(exclude=("missing/",))
    assert "matches no file in scope" in run_main("report").stdout

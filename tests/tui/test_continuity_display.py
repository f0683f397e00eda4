"""A continued code review labels new, fixed, still open and inherited findings, and inherited coverage."""

import json

import pytest

from codex_review.cli.final_summary import format_final_summary
from codex_review.debate import events
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.reading_plan import ReadingPlan
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from codex_review.report.sarif import render_sarif_report
from codex_review.storage.review_summary import summarize_review
from support.debates import Debate, create_finding, create_position
from tui.driver import run_app

COUNTS = "1 fixed, 1 still open, 1 new, 1 dismissed (1 inherited)"


@pytest.fixture(name="debate")
def create_debate():
    """C1 is fixed, C2 is still open, C3 was dismissed, and C4 is new."""
    finding_ids = ("C1", "C2", "C3")
    previous = Debate(contracts=False).submit_blind_reviews(codex=map(create_finding, finding_ids))
    previous.submit_cross_examination(local=map(create_position, finding_ids))
    previous.record_events(events.Ruled(id="C3", severity=None))
    debate = Debate(
        contracts=False,
        previous_review_id="0ddba11",
        inherited_findings=tuple(get_inherited_findings(previous.state)),
        reading_plan=ReadingPlan(inherited_files=("app.py",)),
    )
    positions = [create_position("C1", "invalid"), create_position("C2")]
    debate.submit_reply("local", positions=positions)
    debate.submit_reply("codex", positions=positions, findings=[create_finding("C4")])
    return debate.submit_cross_examination(local=[create_position("C4")]).record_pause_or_finish()


def test_json_has_the_continuity_of_each_finding(debate):
    report = json.loads(render_json_report(debate.state))
    assert [finding["continuity"] for finding in report["findings"]] == ["fixed", "still_open", "inherited", "new"]
    assert (report["previous_review"], report["recheck_of"]) == ("0ddba11", None)
    assert report["coverage"]["inherited"] == ["app.py"]


def test_sarif_has_the_baseline_state(debate):
    results = json.loads(render_sarif_report(debate.state))["runs"][0]["results"]
    assert [result["baselineState"] for result in results] == ["unchanged", "new"]


@pytest.mark.parametrize(
    "text", ["### Fixed", "**Still open.**", "**New.**", "major · inherited", "**Inherited coverage:** `app.py`"]
)
def test_markdown_has_the_label(debate, text):
    assert text in render_markdown_report(debate.state)


def test_summaries_have_the_counts(debate):
    summary = format_final_summary(debate.state, None, "")
    assert COUNTS in summary
    assert "Continues review 0ddba11. Coverage of 1 unchanged file is inherited" in summary
    assert summarize_review(debate.state).result == COUNTS


async def test_screen_has_the_labels(debate):
    async with run_app(debate, size=(200, 50)) as driver:
        await driver.wait_for_text(COUNTS, within="#banner")
        await driver.wait_for_text("continues 0ddba11", "1 file inherited", within="#header")
        await driver.wait_for_text("✓ fixed", "▲ still open", "inherited Problem C3", "new Problem C4")
        assert "Both read" not in driver.screen_text


async def test_filter_selects_by_continuity(debate):
    async with run_app(debate, size=(200, 50)) as driver:
        await driver.press_keys("/", *"new")
        await driver.wait_for_no_text("Problem C2")
        assert "Problem C4" in driver.screen_text


async def test_file_list_marks_inherited_coverage(debate):
    async with run_app(debate, size=(200, 50)) as driver:
        await driver.press_keys("f")
        await driver.wait_for_text("inherited", within="#file-list")

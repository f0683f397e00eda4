"""Evidence in the panes and dialogs. The agents and results are scripted."""

import pytest
from rich.cells import cell_len

from codex_review.debate.events import Ruled
from codex_review.reproduction.edits import ChangedFile
from codex_review.reproduction.unified_diff import format_file_diff
from codex_review.tui.documents.blocks import to_plain_text
from codex_review.tui.documents.code import render_patch
from support.evidence_samples import (
    EDITS_DIFF,
    create_pending_tests,
    create_sample_evidence,
    create_tested_recheck,
    set_evidence,
)
from tui import scenarios
from tui.driver import run_app


@pytest.mark.parametrize(
    ("size", "expected_labels"),
    [
        ((140, 40), ("◆ fix ✓", "◆ fail", "◇ pass")),
        ((80, 24), ("◆ fix ✓", "◆ fail", "◇ pass")),
        ((200, 50), ("◆ fix verified", "◆ reproduced", "◇ not reproduced")),
    ],
)
async def test_matrix_shows_the_evidence_of_each_finding(size, expected_labels):
    async with run_app(scenarios.create_tested_findings(), size=size) as driver:
        await driver.wait_for_text("= both found", *expected_labels, within="#matrix")


@pytest.mark.parametrize("size", [(100, 70), (200, 70)])
@pytest.mark.parametrize("pane_key", ["3", "4"])
async def test_detail_shows_the_test_command_outputs_and_edits(size, pane_key):
    async with run_app(scenarios.create_tested_findings(), size=size) as driver:
        await driver.press_keys(pane_key, "g", "enter")
        await driver.wait_for_text(
            "◆ fix verified",
            "$ pytest test_mean.py",
            "✗ On the reviewed code: fails (exit 1)",
            "✓ With the edits: passes",
            "assert mean([]) == 0",
            "E   ZeroDivisionError",
            "+     return total / count if count else 0",
            "1 passed",
            within="#detail",
        )


async def test_detail_of_an_untested_finding_gives_the_cause():
    async with run_app(scenarios.create_dispute(), size=(200, 50)) as driver:
        await driver.wait_for_text("Tests are off for this review.", within="#detail")


async def test_filter_matches_the_evidence():
    async with run_app(scenarios.create_tested_findings()) as driver:
        await driver.press_keys("slash", *"verified", "enter")
        await driver.wait_for_text("1 of 4", within="#matrix")


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_deadlock_dialog_shows_the_test_beside_the_code(size):
    debate = set_evidence(scenarios.create_deadlock(), C2=create_sample_evidence("reproduced"))
    async with run_app(debate, size=size) as driver:
        await driver.wait_for_text("◆ reproduced · ▲ disputed", within="#items")
        await driver.wait_for_text("$ pytest test_mean.py", "fails", within="#evidence")
        await driver.press_keys("j")
        await driver.wait_for_no_text("pytest")


async def test_ruling_dialog_labels_recorded_results():
    debate = set_evidence(scenarios.create_dispute(), C2=create_sample_evidence("inconclusive", is_recorded=True))
    async with run_app(debate) as driver:
        await driver.wait_for_text("test results are recorded", within="#matrix")
        await driver.press_keys("j", "d")
        await driver.wait_for_text("? inconclusive (recorded)", "timed out after 120 s", within="#evidence")


async def test_banner_names_a_dismissed_finding_whose_test_fails():
    debate = scenarios.create_dispute().record_events(Ruled(id="C2", severity=None, reason=""))
    async with run_app(set_evidence(debate, C2=create_sample_evidence("reproduced"))) as driver:
        await driver.wait_for_text("C2 was reproduced, but dismissed by the user.", within="#banner")


async def test_header_and_matrix_show_the_pending_tests_until_their_results_arrive():
    debate = create_pending_tests()
    async with run_app(debate, size=(80, 24)) as driver:
        await driver.wait_for_text("● Testing C1, C2", "… due")
        debate.submit_evidence("C1", "fix_verified").submit_evidence("C2", "reproduced", edits_error="No match.")
        await driver.publish_state()
        await driver.press_keys("4")
        await driver.wait_for_text("◆ fix verified", "! edits fail", within="#contracts")
        assert "Testing" not in driver.screen_text


async def test_recheck_shows_whether_each_stored_test_still_fails():
    async with run_app(create_tested_recheck(), size=(200, 50)) as driver:
        await driver.wait_for_text("◆ still fails", "◇ now passes", within="#matrix")


async def test_output_is_displayed_as_text():
    evidence = create_sample_evidence("reproduced", "[@click=app.quit]a[/] \x1b[2J")
    async with run_app(set_evidence(scenarios.create_dispute(), C1=evidence), size=(100, 70)) as driver:
        await driver.press_keys("enter")
        await driver.wait_for_text("Output on the reviewed code", " [@click=app.quit]a[/] \ufffd[2J")
        assert {cell_len(line) for line in driver.screen_lines} == {100}


def test_patch_of_two_files_is_rendered_with_both_paths():
    new_file_diff = format_file_diff(ChangedFile("新 file.py", None, b"x\n")).decode()
    assert to_plain_text(render_patch(EDITS_DIFF + new_file_diff)).splitlines() == [
        "app.py",
        "@@ -1,2 +1,2 @@",
        " 1   def mean():",
        "   -     return total / count",
        " 2 +     return total / count if count else 0",
        "新 file.py",
        "@@ -0,0 +1,1 @@",
        " 1 + x",
    ]

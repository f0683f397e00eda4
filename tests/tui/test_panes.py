"""The content and colours of the panes."""

import pytest

from codex_review.debate.events import FilesChanged, Notice
from codex_review.debate.scope import Citation
from codex_review.engine.session import Session
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position, create_reply
from tui import scenarios
from tui.driver import run_app


async def test_matrix_shows_stance_history_and_withdrawn_findings():
    debate = scenarios.create_dispute()
    positions = [create_position("C2"), create_position("C3", "invalid"), create_position("L2", severity="minor")]
    debate.submit_reply("codex", positions=positions, contract_positions=[create_judgement("C1")])
    debate.submit_reply("local", positions=[create_position("C2")], contracts=[create_draft("C2")])
    async with run_app(debate) as driver:
        await driver.wait_for_text(
            "= both found  ●✓    ●✓", "= conceded    ·✗·✓  ●·✓", "– withdrawn   ·✗    ●·✗", within="#matrix"
        )


async def test_contract_detail_shows_diff_between_drafts():
    debate = scenarios.create_drafted_contracts()
    debate.submit_reply("codex", contract_positions=[create_judgement("C1", "counter"), create_judgement("C2")])
    debate.submit_reply("local", contracts=[create_draft("C1", approach="Raise instead.")])
    async with run_app(debate, size=(200, 50)) as driver:
        await driver.press_keys("4")
        await driver.wait_for_text(
            "↺ counters", "raise ValueError", "- Approach C1.", "+ Raise instead.", within="#detail"
        )


@pytest.mark.parametrize("size", [(80, 24), (200, 50)])
async def test_v_toggles_between_code_and_diff(size):
    debate = Debate()
    debate.begin_turn("codex")
    diff = "@@ -1 +1 @@\n-old = 1\n+new = 2\n"
    citation = Citation(state="verified", path="app.py", line=1, code="new = 2", diff=diff)
    event = debate.create_replied_event("codex", create_reply(findings=[create_finding("C1")]))
    debate.record_events(event.model_copy(update={"finding_citations": {"C1": citation}}))
    async with run_app(debate, size=size) as driver:
        await driver.press_keys("5", "G")
        await driver.wait_for_text("→1  new = 2")
        await driver.press_keys("v")
        await driver.wait_for_text("- old = 1", "+ new = 2")
        await driver.press_keys("v")
        await driver.wait_for_no_text("old = 1")


async def test_mask_hides_pre_analysis_in_every_pane_until_round_one_ends():
    debate = Debate().submit_reply("local", message="Local message.", findings=[create_finding("L1", "minor")])
    debate.submit_reply("codex", findings=[create_finding("C1", "minor")])
    async with run_app(debate) as driver:
        driver.session.report_activity("local", "tool", "Read refunds.py")
        await driver.wait_for_text("Problem L1", "Local message.", "refunds.py", "hidden from Codex")
        await driver.press_keys("m")
        await driver.wait_for_text("Masked until round 1 ends.")
        for masked_text in ("L1", "Local message.", "refunds.py"):
            assert masked_text not in driver.screen_text
        debate.submit_reply("local", positions=[create_position("C1", severity="minor")])
        await driver.publish_state()
        await driver.wait_for_text("Problem L1")
        await driver.press_keys("m")
        await driver.wait_for_notification("only during round 1")


async def test_empty_panes_show_placeholder_for_each_phase():
    debate = Debate()
    async with run_app(Session("live", lambda session: None, status="Reading the change")) as driver:
        await driver.wait_for_text("Reading the change…", "Waiting for the review")
        await driver.press_keys(*"jdunoprecvzziRm", "enter", "escape")
        assert driver.dialog_name is None
        driver.session.publish_states(*debate.state_history)
        await driver.wait_for_text("Waiting for Codex's blind", "Files under review", "uncommitted work on main")
        driver.session.publish_states(debate.submit_blind_reviews().record_pause_or_finish().state)
        await driver.wait_for_text("Neither agent found anything.", "✓ CONSENSUS")


async def test_activity_pane_distinguishes_active_quiet_and_silent_agent():
    current_time = 300
    async with run_app(scenarios.create_active_turn(), get_time=lambda: current_time) as driver:
        driver.session.report_activity("codex", "tool", "rg lock", 298)
        await driver.wait_for_text("● 5:00, active 2s ago", "rg lock", "Codex is answering")
        current_time = 330
        driver.session.report_activity("codex", "retry", "Reconnecting", 329)
        await driver.wait_for_text("quiet for 0:32", "retry 1", "Reconnecting")
        current_time = 500
        await driver.wait_for_text("▲ silent 3:22, timeout 15:00")


async def test_banner_and_discussion_show_notices_and_changed_files():
    debate = scenarios.create_dispute().record_events(
        Notice(text="The effort was dropped."), FilesChanged(paths=("app.py",))
    )
    async with run_app(debate) as driver:
        await driver.wait_for_text("(+1) Changed during the review: app.py", within="#banner")
        await driver.wait_for_text("The effort was dropped.", within="#discussion")


async def test_t_switches_to_light_theme():
    async with run_app(scenarios.create_dispute()) as driver:
        assert driver.main_screen.styles.background.brightness < 0.2
        await driver.press_keys("t")
        await driver.wait_until(lambda: driver.main_screen.styles.background.brightness > 0.8, "a light background")


@pytest.mark.parametrize("keys", [(), ("t",)], ids=["dark", "light"])
async def test_no_color_renders_greyscale_with_severity_at_full_contrast(monkeypatch, keys):
    monkeypatch.setenv("NO_COLOR", "1")
    async with run_app(scenarios.create_dispute()) as driver:
        await driver.press_keys(*keys)
        await driver.wait_for_text("CRIT")
        segments = [segment for strip in driver.screen_strips for segment in strip if segment.text.strip()]
        colors = {segment.text.strip(): segment.style.color.triplet for segment in segments}
        assert [color for color in colors.values() if len(set(color)) > 1] == []
        assert colors["CRIT"] == colors["Why L1."]


async def test_c_copies_selection_to_clipboard_and_fallback_file(tmp_path):
    async with run_app(scenarios.create_dispute(), review_directory=tmp_path) as driver:
        await driver.press_keys("j", "c")
        await driver.wait_for_notification("Also saved to")
        assert driver.app.clipboard.startswith("C2 app.py:2\nProblem C2\n")
        assert "Reason on C2." in driver.app.clipboard
        assert [path.read_text() for path in tmp_path.glob("copied-*")] == [driver.app.clipboard]


async def test_recheck_matrix_labels_fixed_open_and_new_findings():
    debate = scenarios.create_recheck()
    positions = [create_position("C1", "invalid"), create_position("C2")]
    debate.submit_reply("local", positions=positions)
    debate.submit_reply("codex", positions=positions, findings=[create_finding("C3", "minor")])
    debate.submit_reply("local", positions=[create_position("C3", severity="minor")])
    async with run_app(debate) as driver:
        await driver.wait_for_text("✓ fixed", "▲ still open", "new Problem C3", within="#matrix")


async def test_finished_recheck_counts_findings_left_to_fix():
    debate = scenarios.create_recheck()
    for side in ("local", "codex"):
        debate.submit_reply(side, positions=[create_position("C1", "invalid"), create_position("C2")])
    async with run_app(debate.record_pause_or_finish()) as driver:
        await driver.wait_for_text(
            "▲ 1 TO FIX", "1 fixed, 1 still open", "✓ fixed       ○     ○", "▲ still open  ▲     ▲"
        )

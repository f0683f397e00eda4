"""The banner, the header, the markers in the lists and the use of green. The agents are scripted."""

from dataclasses import replace

import pytest

from codex_review.debate.events import Asked, FindingAdded, Ruled
from codex_review.debate.scope import Citation
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.tui.panes.banner import render_banner
from codex_review.tui.panes.header import render_header
from codex_review.tui.view_model import ViewModel
from support.debates import Debate, create_finding, create_position
from support.evidence_samples import create_sample_evidence, set_evidence
from tui import scenarios
from tui.driver import run_app


def create_clean_review():
    return Debate().submit_blind_reviews().record_pause_or_finish()


def create_minor_review():
    debate = Debate().submit_blind_reviews(codex=[create_finding("C1", "minor")])
    return debate.submit_cross_examination(local=[create_position("C1", severity="minor")]).record_pause_or_finish()


def get_banner_text(state):
    return "\n".join(line.plain for line in render_banner(ViewModel("live", state), 80))


def list_green_texts(driver):
    green = driver.app.theme_variables["success"].lower()
    return [
        segment.text
        for strip in driver.screen_strips
        for segment in strip
        if green in (color.triplet.hex for color in (segment.style.color, segment.style.bgcolor) if color)
    ]


@pytest.mark.parametrize(
    ("create_debate", "expected_label", "is_green"),
    [
        (create_clean_review, "✓ CONSENSUS", True),
        (create_minor_review, "= CONSENSUS", False),
        (scenarios.create_finished_plan, "= CONSENSUS", False),
        (scenarios.create_finished_review, "▲ 2 TO FIX", False),
        (scenarios.create_long_findings, "▲ 9 TO FIX", False),
    ],
)
def test_banner_is_green_only_if_nothing_is_left_to_do(create_debate, expected_label, is_green):
    line = render_banner(ViewModel("live", create_debate().state), 80)[0]
    assert expected_label in line.plain
    assert any("$success" in str(span.style) for span in line.spans) == is_green


async def test_screen_has_no_green_while_findings_are_left_to_fix():
    debate = set_evidence(scenarios.create_finished_review(), C2=create_sample_evidence("fix_verified"))
    async with run_app(debate, size=(120, 35)) as driver:
        await driver.wait_for_text("2 TO FIX", "✓ approved", "◆ fix ✓")
        assert list_green_texts(driver) == []


async def test_screen_turns_green_when_last_finding_is_dismissed():
    debate = create_minor_review().record_events(Ruled(id="C1", severity=None))
    if debate.is_pause_or_finish_due:
        debate.record_pause_or_finish()
    async with run_app(debate) as driver:
        await driver.wait_for_text("CONSENSUS")
        assert " ✓ CONSENSUS " in list_green_texts(driver)


def test_banner_names_withdrawn_and_downgraded_findings():
    assert "C10 major → withdrawn, C11 major → minor" in get_banner_text(scenarios.create_long_findings().state)


def test_banner_shows_question_that_is_unanswered_at_round_limit():
    debate = Debate(max_rounds=2).submit_blind_reviews(codex=[create_finding("C1")])
    debate.submit_reply("local", positions=[create_position("C1", "invalid")], questions=["Can count be 0?"])
    text = get_banner_text(debate.record_pause_or_finish().state)
    assert "DEADLOCK" in text
    assert "? LOCAL ASKS  Can count be 0?" in text


@pytest.mark.parametrize(
    ("width", "expected"),
    [
        (80, "Local: claude-reported  Codex: gpt-configured"),
        (160, "Local: Claude Code claude-reported  Codex: Codex gpt-configured high"),
    ],
)
def test_header_prefers_reported_model_to_configured_model(width, expected):
    settings = Settings(
        local=AgentSettings(program="claude", model="alias"),
        codex=AgentSettings(program="codex", model="gpt-configured", effort="high"),
    )
    state = Debate(settings=settings).state
    local_state = replace(state.agent_states["local"], model="claude-reported")
    state = replace(state, agent_states=state.agent_states | {"local": local_state})
    assert expected in render_header(ViewModel("live", state), 0, width)[1].plain


async def test_matrix_lists_user_finding_with_both_stances_pending():
    citation = Citation(state="verified", path="app.py", line=2)
    event = FindingAdded(path="app.py", line=2, text="Count can be 0\nSee the caller.", citation=citation)
    async with run_app(scenarios.create_dispute().record_events(event), size=(80, 24)) as driver:
        await driver.press_keys("slash", *"u1", "enter")
        await driver.wait_for_text("U1 MAJ  Count can be 0", "… waiting", "L ··…", "C ··…", within="#matrix")


async def test_matrix_marks_question_as_pending_until_it_is_answered():
    debate = scenarios.create_finished_review().record_events(Asked(id="C2", text="Which caller?", sides=("codex",)))
    async with run_app(debate, size=(80, 24)) as driver:
        await driver.wait_for_text("? asked Problem C2", within="#matrix")
        debate.submit_reply("codex", answers=[{"id": "C2", "text": "The report job."}])
        await driver.publish_state()
        await driver.wait_for_text("↳ answered Problem C2", within="#matrix")


async def test_key_bar_at_80_columns_shows_most_important_keys():
    async with run_app(scenarios.create_long_findings(), size=(80, 24)) as driver:
        await driver.wait_for_text(
            "Enter read", "f files", "n ask", "D dismiss", "/ filter", "? help", within="#key-bar"
        )

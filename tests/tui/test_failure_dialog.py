"""The failure dialog changes a reviewer or waits for the reset time. The agents are scripted."""

import time

import pytest

from codex_review.agents.failures import create_failure
from codex_review.agents.registry import BackendSpec
from codex_review.debate.settings import AgentSettings
from codex_review.engine.session import Session
from support.reviewers import get_prompt_round
from tui.driver import run_app


@pytest.fixture
def session(harness, monkeypatch):
    """The local agent reaches its usage limit once, in round 2. Only Claude Code and Codex are installed."""
    monkeypatch.setattr(BackendSpec, "find_executable", lambda backend: backend.program in ("claude", "codex"))

    def raise_failure(side, request):
        if side == "local" and get_prompt_round(request.prompt) == 2:
            harness.before_reply = lambda side, request: None
            raise create_failure("codex", "usage_limit", "try again in 2 hours", stderr="HTTP 429\n" * 20)

    harness.before_reply = raise_failure
    return Session("live", harness.create_start_worker(local_model="old"))


async def test_dialog_changes_the_failed_side(session):
    async with run_app(session, size=(80, 24)) as driver:
        await driver.wait_for_text("Change Local", "The limit resets at")
        assert "Change Codex" not in driver.screen_text
        await driver.press_keys("L")
        await driver.wait_for_text("○ Claude Code  ● Codex", "old")
        assert "Gemini" not in driver.screen_text
        await driver.press_keys("ctrl+n", "-", "ctrl+s")
        await driver.wait_for_text("Invalid local model '-'")
        await driver.press_keys("backspace", "q", "ctrl+s")
        await driver.wait_until(lambda: session.state.is_finished, "the verdict")
        await driver.wait_for_main_screen()
        assert session.state.start.settings.local == AgentSettings(program="claude", model="q")
        await driver.wait_for_text("→ q")
        await driver.press_keys("6", "home")
        await driver.wait_for_text("reviewer changed from Codex (old) to Claude Code (q)")


async def test_every_button_fits_when_both_sides_fail_with_long_messages(harness, session):
    def raise_failure(side, request):
        raise create_failure("codex", "usage_limit", "try again in 2 hours. " * 20, stderr="HTTP 429\n" * 20)

    harness.before_reply = raise_failure
    async with run_app(session, size=(80, 24)) as driver:
        await driver.wait_for_text("Change Local", "Change Codex")
        await driver.press_keys("W")
        await driver.wait_for_text("Retrying in", "Cancel wait", "Change Codex", "Esc  Close")
        await driver.press_keys("C")
        await driver.wait_for_text("Change the Codex reviewer", "Profile")
        assert "Program" not in driver.screen_text


async def test_dialog_shows_a_countdown_and_closes_at_the_retry(session):
    async with run_app(session, size=(80, 24)) as driver:
        await driver.wait_for_text("Change Local")
        await driver.press_keys("W")
        await driver.wait_for_text("Retrying in 1:59:", "Cancel wait")
        await driver.press_keys("escape")
        await driver.wait_for_text("WAITING")
        await driver.press_keys("o")
        await driver.wait_for_dialog("FailureDialog")
        session.get_time = lambda: time.time() + 7200
        await driver.wait_until(lambda: session.state.is_finished, "the verdict")
        await driver.wait_for_main_screen()

"""The ways in which the app exits, and the exit action that it returns."""

from threading import Event

import pytest

from codex_review.engine.exit_action import ExitAction
from codex_review.engine.session import Session
from codex_review.errors import ReviewError
from tui import scenarios
from tui.driver import run_app


async def test_implement_exits_with_checked_contracts_after_confirmation():
    async with run_app(scenarios.create_finished_review(program="codex")) as driver:
        await driver.press_keys("i")
        await driver.wait_for_text("[✓] C1", "[✓] C2", "Approach C1.")
        await driver.press_keys("a", "I")
        await driver.wait_for_notification("Select at least one item.")
        await driver.press_keys("j", "space")
        await driver.wait_for_text("[ ] C1", "[✓] C2", "Approach C2.")
        await driver.press_keys("I")
        await driver.wait_for_text("on 1 contract? It can change your files.")
        await driver.press_keys("n")
        await driver.wait_for_dialog("ImplementDialog")
        await driver.press_keys("I", "y")
        await driver.wait_for_exit()
    assert driver.app.return_value == ExitAction(implement=("C2",))


async def test_recheck_exits_after_confirmation():
    async with run_app(scenarios.create_finished_review(program="codex")) as driver:
        await driver.press_keys("R")
        await driver.wait_for_text("Have you made the fixes?")
        await driver.press_keys("y")
        await driver.wait_for_exit()
    assert driver.app.return_value == ExitAction(recheck=True)


@pytest.mark.parametrize("keys", [("q", "y"), ("ctrl+c", "ctrl+c")])
async def test_quit_during_turn_requires_confirmation(keys):
    async with run_app(scenarios.create_active_turn()) as driver:
        await driver.press_keys(keys[0])
        await driver.wait_for_text("A turn is in progress")
        await driver.press_keys("n")
        await driver.wait_for_main_screen()
        assert not driver.session.stop_event.is_set()
        await driver.press_keys(*keys)
        await driver.wait_for_exit()
    assert driver.session.stop_event.is_set()


async def test_quit_after_finished_review_exits_without_confirmation():
    async with run_app(scenarios.create_finished_review()) as driver:
        await driver.press_keys("q")
        await driver.wait_for_exit()
    assert driver.app.return_code == 0


@pytest.mark.parametrize("error", [ReviewError("Nothing to review."), RuntimeError("A bug.")])
async def test_worker_exception_exits_app_and_is_preserved(error):
    app_started = Event()

    def raise_error(session):
        app_started.wait(timeout=30)
        raise error

    async with run_app(Session("live", raise_error)) as driver:
        app_started.set()
        await driver.wait_for_exit()
    assert (driver.session.error or driver.app.unhandled_error) is error

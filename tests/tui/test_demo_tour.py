"""The demo's visit to the Files screen, and the key that leads there to add a finding."""

from codex_review.demo.session import create_demo_session
from tui.driver import run_app


async def test_demo_visits_files_screen_with_caption_and_returns():
    async with run_app(create_demo_session(speed=4), size=(80, 24)) as driver:
        await driver.wait_for_text("You review too", "refunds.py")
        assert driver.dialog_name == "FilesScreen"
        await driver.wait_for_main_screen()


async def test_key_press_cancels_visit():
    async with run_app(create_demo_session(speed=4)) as driver:
        await driver.press_keys("j")
        await driver.wait_until(
            lambda: driver.dialog_name or "Both found C1 blind" in driver.screen_text, "the cross-examination to end"
        )
        assert driver.dialog_name is None


async def test_add_key_leads_to_files_screen_and_adds_finding_there():
    async with run_app(create_demo_session(speed=4)) as driver:
        await driver.press_keys("j")
        await driver.wait_for_selection("C1")
        await driver.press_keys("a")
        await driver.wait_for_dialog("FilesScreen")
        await driver.wait_for_text("gateway.refund")
        await driver.press_keys("a")
        await driver.wait_for_text("28 │ return gateway.refund(charge_id, cents)", within="#cited-line")
        await driver.submit_text("Mine", "FindingDialog")
        await driver.wait_until(lambda: "U1" in driver.session.state.findings, "the finding")

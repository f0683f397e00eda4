"""The report dialog and its Markdown rendering."""

from codex_review.report.markdown import render_markdown_report
from codex_review.tui.documents.blocks import create_paragraph, to_plain_text
from codex_review.tui.documents.markdown import render_markdown
from codex_review.tui.widgets.text_view import TextView
from tui import scenarios
from tui.driver import run_app


async def test_report_is_rendered_and_copied_as_markdown():
    debate = scenarios.create_finished_review()
    async with run_app(debate) as driver:
        await driver.press_keys("r")
        await driver.wait_for_text("Consensus: 2 agreed (2 major)", "Problem C1")
        assert "**" not in driver.screen_text
        await driver.press_keys("G")
        await driver.wait_for_no_text("Consensus: 2 agreed")
        await driver.press_keys("c")
        assert driver.app.clipboard == render_markdown_report(debate.state)
        await driver.press_keys("r")
        await driver.wait_for_main_screen()


async def test_save_overwrites_existing_file_only_after_confirmation(tmp_path):
    debate = scenarios.create_finished_review()
    report_path = tmp_path / "codex-review-abc12345.md"
    expected_report = render_markdown_report(debate.state)
    async with run_app(debate) as driver:
        await driver.press_keys("r", "s", "ctrl+s")
        await driver.wait_for_notification("Saved to")
        assert report_path.read_text() == expected_report
        report_path.write_text("existing content")
        await driver.press_keys("s", "ctrl+s")
        await driver.wait_for_text("Overwrite it?")
        await driver.press_keys("n")
        assert report_path.read_text() == "existing content"
        await driver.press_keys("s", "ctrl+s", "y")
        await driver.wait_until(lambda: report_path.read_text() == expected_report, "the file to be overwritten")


async def test_save_to_missing_directory_shows_error(tmp_path):
    async with run_app(scenarios.create_finished_review()) as driver:
        await driver.press_keys("r", "s")
        await driver.submit_text(str(tmp_path / "missing" / "[/].md"))
        await driver.wait_for_notification("Cannot save")


def test_markdown_keeps_blank_lines_in_fences_and_list_numbers():
    report = "## Title\n\n````py\na = 1\n\n# no heading\n```\n\nb = 2\n````\n\n3. third\n\n4. fourth\n\n   more\n"
    expected_text = "Title\n\n a = 1\n\n # no heading\n ```\n\n b = 2\n\n3. third\n\n4. fourth\n\n   more\n"
    assert to_plain_text(render_markdown(report)) == expected_text


async def test_scroll_to_end_reaches_last_row_of_document_that_is_still_loading():
    async with run_app(scenarios.create_finished_review()) as driver:
        await driver.press_keys("r")
        await driver.wait_for_text("Consensus: 2 agreed")
        text_view = driver.app.screen.query_one(TextView)
        text_view.set_document(lambda: [create_paragraph(f"row {number}.") for number in range(3500)])
        assert text_view.top_line == 0
        assert text_view.line_count < 3500
        text_view.action_edge(1)
        await driver.wait_for_text("row 3499.")

"""Checks that the installed package includes its data files: the styles, prompt templates, demo and SKILL.md."""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from codex_review.demo.session import create_demo_session
from codex_review.tui.app import ReviewApp

EXECUTABLE = Path(sys.executable).with_name("codex-review")


def check_command_output(arguments, expected_text):
    with tempfile.TemporaryDirectory() as home_directory:  # the demo starts Codex's sandbox if Codex is installed
        environment = {"HOME": home_directory, "PATH": os.environ["PATH"]}
        process = subprocess.run([EXECUTABLE, *arguments], env=environment, capture_output=True, text=True, check=True)
    assert expected_text in process.stdout, f"The output of {arguments} does not contain {expected_text!r}."


async def check_help_dialog():
    app = ReviewApp(create_demo_session())
    try:
        async with app.run_test() as pilot:
            await pilot.press("question_mark")
            assert "Help" in app.export_screenshot()
    finally:
        app.stop_worker()


check_command_output(["demo", "--fail-on", "never"], "### Implementation Contracts (Agreed)")
check_command_output(["demo", "--fail-on", "never", "--format", "json"], '"fix_verified"')
check_command_output(["demo", "--plan"], "### Updated Plan")
check_command_output(["skill", "--print"], "name: codex-review")
asyncio.run(check_help_dialog())

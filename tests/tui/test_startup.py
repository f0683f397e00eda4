"""The modules that are imported before the first frame."""

import subprocess
import sys

import pytest

FIRST_FRAME_SCRIPT = """
import sys
from codex_review.engine.session import Session
from codex_review.tui.app import ReviewApp

DEFERRED_PREFIXES = ("pydantic", "psutil", "codex_review.tui.dialogs")

def record_modules(session):
    output.extend(["started", *(name for name in sys.modules if name.startswith(DEFERRED_PREFIXES))])
    app.request_exit()

output = []
app = ReviewApp(Session("live", record_modules))
app.run(headless=True)
print(*output)
"""


@pytest.mark.skipif(sys.version_info < (3, 15), reason="__lazy_modules__ requires Python 3.15")
def test_first_frame_is_rendered_before_engine_and_dialogs_are_imported():
    process = subprocess.run([sys.executable, "-c", FIRST_FRAME_SCRIPT], capture_output=True, text=True, timeout=60)
    assert process.stderr == ""
    assert process.stdout == "started\n"

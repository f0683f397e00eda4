"""The app with 2,000 findings, while a scripted agent reports 2,000 activity events a second."""

import time

from benchmarks.samples import create_reviewers
from codex_review.cli.main import raise_gc_threshold
from codex_review.engine.session import Session
from codex_review.tui.app import run_app
from support.debates import Debate

raise_gc_threshold()
script = create_reviewers(2000)
debate = Debate().submit_blind_reviews(script.local, script.codex)
debate.begin_turn("local")


def run_worker(session):
    session.publish_states(*debate.state_history)
    start_time, event_count = time.monotonic(), 0
    while not session.stop_event.wait(0.005):
        while event_count < (time.monotonic() - start_time) * 2000:
            event_count += 1
            session.report_activity("local", "tool", f"Read src/module_{event_count}.py")


run_app(Session("live", run_worker))

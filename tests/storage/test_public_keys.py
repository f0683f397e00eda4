"""Keys that stored files, scripts or resumed conversations rely on. Keys may be added, but not renamed."""

import json

from codex_review.debate.reply import build_reply_schema
from codex_review.engine.follow import follow_review
from codex_review.engine.session import Session
from codex_review.storage import review_store
from support.format1 import restore_review

REPLY_KEYS = {
    "findings": "id title severity path line quote why",
    "positions": "id stance duplicate_of severity reason path line quote",
    "contracts": "id title files approach decisions sketch edge_cases test",
    "contract_positions": "id stance reason sketch",
}


def test_reply_schema_keeps_its_keys():
    properties = build_reply_schema()["properties"]
    assert properties.keys() >= {"message", "questions", "blocked", "done", *REPLY_KEYS}
    for name, keys in REPLY_KEYS.items():
        assert properties[name]["items"]["properties"].keys() >= set(keys.split()), name


def test_summary_file_keeps_its_keys(harness):
    summary = json.loads((harness.run_review().review_directory / "summary.json").read_text())
    assert summary.keys() >= {"id", "root", "started", "mode", "scope", "status", "result"}


def test_format1_summary_is_used_if_the_journal_is_unreadable(harness):
    review_directory, _ = restore_review("finished", harness)
    (review_directory / review_store.JOURNAL_FILE_NAME).write_text("")
    assert [summary.status for summary in review_store.list_summaries(harness.repo.path)] == ["consensus"]


def test_activity_file_keeps_its_keys(harness):
    first_line = (harness.run_review().review_directory / review_store.ACTIVITY_FILE_NAME).read_text().splitlines()[0]
    assert json.loads(first_line).keys() >= {"side", "kind", "text", "at"}


def test_show_reports_stored_activity(harness):
    review_directory, _ = restore_review("finished", harness)
    (review_directory / review_store.ACTIVITY_FILE_NAME).write_text(
        '{}\n{"side": "codex", "kind": "tool", "text": "ls", "at": 5}\n'
    )
    session = Session("show", lambda session: follow_review(session, review_directory), is_interactive=False)
    session.run_worker()
    assert [(item.side, item.kind, item.text, item.timestamp) for item in session.activity] == [
        ("codex", "tool", "ls", 5)
    ]

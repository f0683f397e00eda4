"""Remembered dismissals, across reviews, branches and worktrees, and the `dismissals` command."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from codex_review.debate import events
from codex_review.debate.reducer import apply_event
from codex_review.engine.dismissals import are_dismissals_current, record_ruling
from codex_review.storage.dismissals import DismissalStore
from support.debates import create_finding
from support.repos import Repo
from support.reviewers import AFTER, Reviewers

REASON = "count is never 0"
REWRITTEN = "def mean(total, count):\n    return divide(total, count)\n"
NO_QUOTE = {"path": None, "line": None, "quote": None}
ADD_DISMISSALS = """
import sys
from pathlib import Path
from codex_review.storage.dismissals import DismissalStore
store = DismissalStore(Path(sys.argv[1]))
for index in range(20):
    with store.edit_dismissals() as dismissal_set:
        dismissal_set.add_dismissal(dismissal_set.dismissals[0].model_copy(update={"id": f"{sys.argv[2]}{index}"}))
"""


def review_with_finding(harness, **fields):
    harness.reviewers = Reviewers(codex=[create_finding("C1", **fields)])
    session = harness.run_review()
    harness.reviewers = Reviewers()
    return session


def dismiss_finding(harness, **fields):
    directory = review_with_finding(harness, **fields).review_directory
    return harness.resume_review(directory, rules=(("C1", "dismiss"),))


def record_decisions(state, *decisions):
    for decision in decisions:
        previous_state, state = state, apply_event(state, decision)
        record_ruling(previous_state, state)


def review_edit(harness, content=AFTER):
    """Review app.py with `content` and a new comment, so that no stored result has the same content."""
    harness.repo.write({"app.py": f"# {len(harness.requests)}\n{content}"})
    harness.requests.clear()
    session = harness.run_review()
    assert session.error is None
    return session.state


def get_statuses(state):
    return {finding.id: finding.status for finding in state.findings.values()}


def read_dismissals(harness):
    return DismissalStore(harness.repo.path).read_dismissals().dismissals


def switch_to_branch(harness, name):
    harness.repo.git("checkout", "-qb", name)
    harness.repo.commit()


def test_dismissal_survives_deletion_of_its_review(harness, run_main):
    run_main("rm", dismiss_finding(harness).state.start.id)
    state = review_edit(harness)
    assert get_statuses(state) == {"C1": "dismissed"}
    assert state.findings["C1"].citation.line == 3
    assert harness.repo.git("status", "--short", "--ignored") == "M app.py"


@pytest.mark.parametrize("side", ["local", "codex"])
def test_agent_receives_the_reason_as_fenced_data(harness, side):
    record_decisions(review_with_finding(harness).state, events.Ruled(id="C1", severity=None, reason=REASON))
    review_edit(harness)
    assert re.search(rf"<<<UNTRUSTED\[\w+\]\n.*{REASON}.*\nUNTRUSTED", harness.get_prompts(side)[0])


@pytest.mark.parametrize("decision", [events.RulingUndone(id="C1"), events.Ruled(id="C1", severity="minor")])
def test_undo_or_later_ruling_removes_the_dismissal(harness, decision):
    record_decisions(review_with_finding(harness).state, events.Ruled(id="C1", severity=None), decision)
    assert read_dismissals(harness) == []


def test_headless_ruling_replaces_the_dismissal(harness):
    harness.resume_review(dismiss_finding(harness).review_directory, rules=(("C1", "codex"),))
    assert read_dismissals(harness) == []


def test_fixed_ruling_is_not_remembered(harness):
    state = review_with_finding(harness).state
    state = replace(state, findings={"C1": replace(state.findings["C1"], is_inherited=True)})
    record_decisions(state, events.Ruled(id="C1", severity=None, is_fixed=True))
    assert read_dismissals(harness) == []


def test_demo_dismissal_is_not_remembered(harness):
    state = review_with_finding(harness).state
    agent = state.start.settings.local.model_copy(update={"program": "scripted"})
    settings = state.start.settings.model_copy(update={"local": agent, "codex": agent})
    state = replace(state, start=state.start.model_copy(update={"settings": settings}))
    record_decisions(state, events.Ruled(id="C1", severity=None))
    assert read_dismissals(harness) == []


def test_dismissal_applies_in_another_worktree(harness, tmp_path):
    dismiss_finding(harness)
    harness.repo.git("worktree", "add", "-q", tmp_path / "second")
    harness.repo = Repo(tmp_path / "second")
    assert get_statuses(review_edit(harness)) == {"C1": "dismissed"}


def test_dismissal_follows_a_rename(harness):
    dismiss_finding(harness)
    harness.repo.commit()
    harness.repo.stage({"app.py": None, "mean.py": AFTER + "x = 1\n"})
    assert harness.run_review().state.findings["C1"].citation.path == "mean.py"


def test_dismissal_outside_the_scope_is_not_listed(harness):
    dismiss_finding(harness)
    harness.repo.commit()
    harness.repo.stage({"other.py": "x = 1\n"})
    assert get_statuses(harness.run_review().state) == {}
    assert len(read_dismissals(harness)) == 1


def test_dismissal_expires_with_its_quoted_code(harness):
    dismiss_finding(harness)
    assert get_statuses(review_edit(harness, REWRITTEN)) == {}
    assert read_dismissals(harness) == []


def test_dismissal_does_not_apply_to_a_removed_line(harness):
    dismiss_finding(harness)
    harness.repo.commit()
    assert get_statuses(review_edit(harness, REWRITTEN)) == {}


@pytest.mark.parametrize("location", ["branch", "stash"])
def test_code_elsewhere_in_the_repository_keeps_the_dismissal(harness, location):
    dismiss_finding(harness)
    if location == "branch":
        switch_to_branch(harness, "feature")
        harness.repo.git("checkout", "-q", "main")
    else:
        harness.repo.git("stash")
    assert get_statuses(review_edit(harness, REWRITTEN)) == {}
    assert get_statuses(review_edit(harness)) == {"C1": "dismissed"}


def test_dismissal_without_a_quote_applies_only_to_its_chain(harness):
    harness.reviewers = Reviewers(codex=[create_finding("C1", **NO_QUOTE), create_finding("C2")])
    directory = harness.run_review().review_directory
    harness.resume_review(directory, rules=(("C1", "dismiss"),))
    harness.reviewers = Reviewers()
    assert get_statuses(review_edit(harness)) == {}
    assert get_statuses(harness.run_review(previous_directory=directory).state)["C1"] == "dismissed"


def test_remembered_dismissal_gets_an_id_that_the_chain_has_not_used(harness):
    directory = review_with_finding(harness, title="First").review_directory
    harness.repo.write({"app.py": AFTER + "x = 1\n"})
    dismiss_finding(harness)
    state = harness.run_review(previous_directory=directory).state
    assert get_statuses(state) == {"C1": "agreed", "C2": "dismissed"}


def test_dismissal_in_an_already_continued_review_reaches_its_chain(harness):
    first = review_with_finding(harness)
    harness.repo.write({"app.py": AFTER + "x = 1\n"})
    second_directory = harness.run_review(previous_directory=first.review_directory).review_directory
    record_decisions(first.state, events.Ruled(id="C1", severity=None))
    harness.repo.write({"app.py": AFTER + "x = 2\n"})
    assert get_statuses(harness.run_review(previous_directory=second_directory).state) == {"C1": "dismissed"}


@pytest.mark.parametrize("fields", [{}, NO_QUOTE])
def test_removed_dismissal_is_checked_again_along_its_chain(harness, run_main, fields):
    harness.reviewers = Reviewers(codex=[create_finding("C1", **fields), create_finding("C2")])
    directory = harness.run_review().review_directory
    harness.resume_review(directory, rules=(("C1", "dismiss"),))
    run_main("dismissals", "--remove", read_dismissals(harness)[0].id[:4])
    harness.repo.write({"app.py": AFTER + "x = 1\n"})
    assert get_statuses(harness.run_review(previous_directory=directory).state)["C1"] == "agreed"


@pytest.mark.parametrize(("options", "expected_status"), [((), "dismissed"), (("--remove-all",), "agreed")])
def test_next_review_of_a_branch_applies_a_dismissal_unless_removed(harness, run_main, options, expected_status):
    switch_to_branch(harness, "feature")
    dismiss_finding(harness, **NO_QUOTE)
    run_main("dismissals", *options)
    harness.repo.commit({"other.py": "x = 1\n"})
    assert get_statuses(harness.run_review().state) == {"C1": expected_status}


def test_dismissal_that_only_a_stored_review_has_is_remembered_when_inherited(harness):
    harness.reviewers = Reviewers(codex=[create_finding("C1"), create_finding("C2")])
    directory = harness.run_review().review_directory
    harness.resume_review(directory, rules=(("C1", "dismiss"),))
    DismissalStore(harness.repo.path).path.unlink()
    harness.repo.write({"app.py": AFTER + "x = 1\n"})
    harness.run_review(previous_directory=directory)
    assert [dismissal.finding.id for dismissal in read_dismissals(harness)] == ["C1"]


def test_stored_result_is_outdated_by_an_added_or_removed_dismissal(harness, run_main):
    session = dismiss_finding(harness)
    start = review_edit(harness).start
    assert are_dismissals_current(session.state, start)
    assert not are_dismissals_current(session.state_history[0], start)
    run_main("dismissals", "--remove-all")
    assert not are_dismissals_current(session.state, review_edit(harness).start)


def test_remove_all_leaves_no_dismissal(harness, run_main):
    dismiss_finding(harness)
    run_main("dismissals", "--remove-all")
    assert get_statuses(review_edit(harness)) == {}


def test_unknown_id_removes_nothing(harness, run_main):
    dismiss_finding(harness)
    result = run_main("dismissals", "--remove", read_dismissals(harness)[0].id, "zz")
    assert result.exit_code == 2
    assert len(read_dismissals(harness)) == 1


def test_list_has_the_location_and_the_reason_as_text(harness, run_main):
    state = review_with_finding(harness).state
    record_decisions(state, events.Ruled(id="C1", severity=None, reason="two\nlines\x1b[2J"))
    _, row = run_main("dismissals").stdout.splitlines()
    assert re.search(r"repository +app\.py:2 +Problem C1 +two lines[^\x1b]*$", row)
    assert json.loads(run_main("dismissals", "--format", "json").stdout)[0]["review"] == state.start.id


@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff", b'{"format": 2}'])
def test_damaged_file_is_reported_and_kept(harness, run_main, content):
    directory = review_with_finding(harness).review_directory
    path = DismissalStore(harness.repo.path).path
    path.parent.mkdir()
    path.write_bytes(content)
    errors = [
        run_main("dismissals", "--remove-all").stderr,
        harness.run_review().error,
        harness.resume_review(directory, rules=(("C1", "dismiss"),)).error,
    ]
    assert [f"{path} is damaged" in str(error) for error in errors] == [True] * 3
    assert path.read_bytes() == content


def test_concurrent_processes_lose_no_dismissal(harness):
    dismiss_finding(harness)
    processes = [subprocess.Popen([sys.executable, "-c", ADD_DISMISSALS, harness.repo.path, name]) for name in "ab"]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(read_dismissals(harness)) == 41


def test_full_review_has_no_dismissal(harness, run_main):
    dismiss_finding(harness)
    harness.repo.write({"app.py": AFTER + "x = 1\n"})
    assert "Problem C1" in run_main("--dry-run", "--local", "codex").stdout
    full_prompts = run_main("--dry-run", "--local", "codex", "--full").stdout
    assert "First prompt" in full_prompts
    assert "Problem C1" not in full_prompts


def test_real_agents_close_a_duplicate_until_the_dismissal_is_removed(cli, server):
    server.script = Reviewers(codex=[create_finding("C1")])
    cli.run_command("--fail-on", "major", exit_code=1)
    cli.run_command("resume", "--rule", "C1=dismiss", exit_code=0)
    cli.repo.write({"app.py": AFTER + "x = 1\n"})
    server.script = Reviewers(codex=[create_finding("C2")], duplicates={"C2": "C1"})
    findings = cli.run_json_command("--fail-on", "major", exit_code=0)["findings"]
    assert [(item["status"], item["duplicate_of"]) for item in findings] == [("dismissed", None), ("dismissed", "C1")]
    cli.run_command("dismissals", "--remove-all", exit_code=0)
    server.script = Reviewers(codex=[create_finding("C1")])
    cli.run_command("--fail-on", "major", exit_code=1)

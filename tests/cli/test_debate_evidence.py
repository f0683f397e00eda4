"""Reproductions in a review and its rechecks, on the real agent CLIs and sandbox with a scripted model."""

from codex_review.storage import review_store
from codex_review.storage.journal import read_journal
from support.debates import create_edit, create_finding, create_reproduction
from support.reviewers import AFTER, Reviewers


def run_review_command(cli, *arguments, exit_code):
    """Return the final state of the review that the command creates."""
    pattern = f"*/{review_store.JOURNAL_FILE_NAME}"
    existing_paths = set(cli.reviews_directory.glob(pattern))
    cli.run_json_command(*arguments, exit_code=exit_code)
    (journal_path,) = set(cli.reviews_directory.glob(pattern)) - existing_paths
    return read_journal(journal_path)[-1]


def test_fix_is_verified_and_a_recheck_closes_the_finding_only_after_its_test_passes(cli, server):
    edit = create_edit()
    server.script = Reviewers(
        codex=[create_finding("C1")], reproductions={"C1": create_reproduction("C1")}, edits={"C1": [edit]}
    )
    state = run_review_command(cli, exit_code=1)
    assert state.evidence["C1"].state == "fix_verified", state.evidence["C1"].reason
    assert "ZeroDivisionError: division by zero" in server.requests[-1].prompt
    assert (cli.repo.path / "app.py").read_text() == AFTER

    server.script = Reviewers(rejected_ids=("C1",))
    cli.repo.write({"app.py": f"{AFTER}# Fixed.\n"})
    assert run_review_command(cli, "recheck", exit_code=3).findings["C1"].status == "unresolved"
    assert "fails as before" in server.requests[-1].prompt

    cli.repo.write({"app.py": AFTER.replace(edit["old"], edit["new"])})
    state = run_review_command(cli, "recheck", state.start.id, exit_code=0)
    assert state.findings["C1"].status == "fixed"
    assert state.evidence["C1"].state == "not_reproduced"

"""`patch`, and the edits and tests in the brief. The agents are scripted."""

from support.debates import create_edit, create_finding, create_reproduction
from support.reviewers import AFTER, Reviewers

TOKEN = "ghp_" + "a1B2" * 9


def create_reviewers(edits, finding_ids=("C1",)):
    findings = [create_finding(finding_id) for finding_id in finding_ids]
    return Reviewers(codex=findings, reproductions={"C1": create_reproduction("C1")}, edits=edits)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_patch_of_verified_fix_applies_and_makes_stored_test_pass(cli, server):
    original = f"{AFTER}KEY = '{TOKEN}'".replace("\n", "\r\n").encode()
    cli.repo.write({"app.py": original, "notes.txt": "one\r\ntwo"})
    edits = [create_edit(), create_edit(path="notes.txt", old="two", new="2"), create_edit(path="né w.txt", old=None)]
    server.script = create_reviewers({"C1": edits})
    assert cli.run_json_command(exit_code=1)["findings"][0]["evidence"]["state"] == "fix_verified"
    files, request_count = read_files(cli.repo.path), len(server.requests)

    process = cli.run_command("patch", exit_code=0)
    assert TOKEN not in process.stdout + process.stderr
    assert cli.run_command("recheck", "--tests-only", exit_code=1).stdout.startswith("C1 still fails: ")
    assert read_files(cli.repo.path) == files

    cli.environment.run_command("sh", "-c", "codex-review patch | git apply", cwd=cli.repo.path, check=True)
    assert (cli.repo.path / "app.py").read_bytes() == original.replace(b"/ count", b"/ count if count else 0")
    assert (cli.repo.path / "notes.txt").read_bytes() == b"one\r\n2"
    assert (cli.repo.path / "né w.txt").read_text() == create_edit()["new"]
    assert (cli.repo.path / "check_mean.py").read_text() == create_reproduction("C1")["files"][0]["content"]
    assert cli.run_command("recheck", "--tests-only", exit_code=0).stdout.startswith("C1 passes: ")
    assert len(server.requests) == request_count


def test_conflicts_and_contracts_without_edits_are_named(run_main, harness):
    edits = {"C1": [create_edit()], "C2": [create_edit(new="return 0")]}
    harness.reviewers = create_reviewers(edits, ("C1", "C2", "C3"))
    harness.run_review()
    exit_code, patch, stderr = run_main("patch")
    assert exit_code == 3
    assert "return 0" not in patch
    assert "C2 is omitted: Conflict with C1 in app.py." in stderr
    assert "No edits for C3." in stderr
    exit_code, patch, stderr = run_main("patch", "--only", "c2")
    assert (exit_code, stderr) == (0, "")
    assert "+    return 0\n" in patch
    assert run_main("patch", "--only", "C3")[:2] == (5, "")
    assert run_main("patch", "--only", "C9")[:2] == (2, "")


def test_changed_file_and_subdirectory_are_reported(run_main, harness, monkeypatch):
    harness.reviewers = create_reviewers({"C1": [create_edit()]})
    harness.run_review()
    harness.repo.write({"app.py": "rewritten\n", "docs/index.md": ""})
    monkeypatch.chdir(harness.repo.path / "docs")
    stderr = run_main("patch").stderr
    assert "does not apply to the current files" in stderr
    assert f"git -C {harness.repo.path} apply" in stderr


def test_test_that_did_not_reproduce_is_reported(run_main, harness):
    harness.reviewers = create_reviewers({"C1": [create_edit()]})
    harness.evaluator.states = {"C1": "inconclusive"}
    harness.run_review()
    assert "C1: The test did not reproduce the finding." in run_main("patch").stderr
    assert "The test did not reproduce the finding." in run_main("implement", "--print").stdout


def test_brief_contains_edits_and_test(run_main, harness):
    harness.reviewers = create_reviewers({"C1": [create_edit()]})
    harness.run_review()
    brief = run_main("implement", "--print").stdout
    assert "```\nreturn total / count\n```\n\nwith\n\n```\nreturn total / count if count else 0\n```" in brief
    assert create_reproduction("C1")["files"][0]["content"] in brief
    assert "python3 check_mean.py" in brief

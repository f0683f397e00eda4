import json

from support.debates import create_finding
from support.model_server import Error
from support.reviewers import Reviewers, create_disputing_reviewers


def test_quiet_prints_the_verdict_and_the_findings_at_the_threshold(cli, server, tmp_path):
    server.script = Reviewers([create_finding("L1", "minor")], [create_finding("C1", title="Two\nlines")])
    process = cli.run_command("--quiet", "--output", tmp_path / "review.md", exit_code=1)
    verdict, *findings = process.stdout.splitlines()
    assert "Consensus: 2 agreed" in verdict
    assert findings == ["C1 major app.py:2: Two lines"]
    assert process.stderr == ""
    assert "### Discussion Log" in (tmp_path / "review.md").read_text()

    assert "L1 minor" in cli.run_command("report", "--quiet", "--fail-on", "minor", exit_code=1).stdout
    assert cli.run_command("report", "--quiet", "--fail-on", "never", exit_code=0).stdout == f"{verdict}\n"

    process = cli.run_command("report", "--quiet", "--format", "json")
    assert json.loads(process.stdout)["outcome"] == "consensus"
    assert process.stderr.startswith(verdict)

    rerun = cli.run_command("--quiet", exit_code=1)
    assert (rerun.stdout.splitlines()[1:], rerun.stderr) == (findings, "")


def test_quiet_lists_an_unresolved_finding_below_the_threshold(cli, server):
    server.script = create_disputing_reviewers()
    process = cli.run_command("--quiet", "--max-rounds", "2", "--no-contracts", "--fail-on", "critical", exit_code=3)
    assert process.stdout.splitlines()[1:] == ["C1 major, unresolved app.py:2: Problem C1"]


def test_quiet_prints_the_cause_of_a_failure(cli, server):
    server.script = lambda request: Error(401)
    process = cli.run_command("--quiet", exit_code=4)
    assert "there is no verdict" in process.stdout
    assert process.stderr.startswith("codex-review: ")


def test_quiet_labels_the_demo_as_scripted(cli):
    process = cli.run_command("demo", "--speed", "16", "--quiet", exit_code=3)
    assert process.stdout.splitlines()[0].endswith("This is a demo with scripted agents.")

"""`resume --finding` and `resume --ask`."""

import pytest

from codex_review.storage.journal import read_journal
from support.reviewers import Reviewers


def test_finding_and_question_continue_a_clean_review_on_the_real_agent_clis(cli, server):
    server.script = Reviewers()
    cli.run_json_command(exit_code=0)
    (subdirectory := cli.repo.path / "docs").mkdir()
    arguments = ("resume", "--finding", "../app.py:2: The count can be 0: see mean([]).")
    report = cli.run_json_command(*arguments, cwd=subdirectory, exit_code=1)
    assert [(finding["id"], finding["status"]) for finding in report["findings"]] == [("U1", "agreed")]
    assert [contract["status"] for contract in report["contracts"]] == ["approved"]

    assert cli.run_json_command("resume", "--ask", "u1: Which caller?", exit_code=1)["rounds"] == report["rounds"]
    [journal] = cli.reviews_directory.glob("*/journal.jsonl")
    assert [message.text for message in read_journal(journal)[-1].findings["U1"].thread] == [
        "Which caller?",
        "The answer of local on U1.",
        "The answer of codex on U1.",
    ]


@pytest.mark.parametrize(
    ("flag", "value", "expected_cause"),
    [
        ("--finding", "app.py: Wrong", "is not 'PATH:LINE: TEXT'"),
        ("--finding", "app.py:0: Wrong", "positive integer"),
        ("--finding", "app.py:2: minor: ", "has no TEXT"),
        ("--ask", "Why?", "is not 'ID: TEXT'"),
        ("--ask", "C1@claude: Why?", "local or codex"),
        ("--ask", "C1:", "has no TEXT"),
    ],
)
def test_malformed_value_names_the_cause(run_main, flag, value, expected_cause):
    result = run_main("resume", flag, value)
    assert result.exit_code == 2
    assert expected_cause in result.stderr

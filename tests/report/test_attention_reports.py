"""Remaining work, downgrades, the user's findings and threads in each output format, on scripted debates."""

import json

import pytest

from codex_review.cli.final_summary import format_final_summary
from codex_review.debate import events as ev
from codex_review.errors import InvalidInputError
from codex_review.report.brief import render_implementation_brief, select_brief_items
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from codex_review.report.sarif import render_sarif_report
from support.debates import Debate, create_finding, create_position


def create_debate():
    """C1 is agreed and major, C2 is withdrawn, and C3 is agreed and minor. There is no contract."""
    debate = Debate(contracts=False).submit_reply("local")
    findings = [create_finding("C1"), create_finding("C2"), create_finding("C3", severity="minor")]
    debate.submit_reply("codex", findings=findings)
    rejection = create_position("C2", "invalid", reason="The caller validates it.")
    debate.submit_reply("local", positions=[create_position("C1"), rejection, create_position("C3", severity="minor")])
    debate.submit_reply("codex", positions=[rejection])
    debate.record_pause_or_finish()
    return debate


def test_title_counts_the_serious_findings_to_fix():
    assert render_markdown_report(create_debate().state).splitlines()[0].endswith("1 serious finding to fix")


def test_markdown_summary_has_the_reason_for_a_withdrawal():
    summary = render_markdown_report(create_debate().state).partition("### Findings")[0]
    assert "was major, now withdrawn" in summary
    assert "The caller validates it." in summary


def test_final_summary_has_the_reason_for_a_withdrawal():
    assert "Codex: The caller validates it." in format_final_summary(create_debate().state, None, "")


def test_json_lists_the_withdrawn_finding():
    attention = json.loads(render_json_report(create_debate().state))["attention"]
    assert [item["id"] for item in attention["downgraded"]] == ["C2"]


def test_markdown_summary_has_an_unanswered_question():
    state = Debate().submit_reply("local").submit_reply("codex", questions=["Is it public?"]).state
    assert "Is it public?" in render_markdown_report(state).partition("### Findings")[0]


@pytest.mark.parametrize("render_report", [render_markdown_report, render_json_report, render_sarif_report])
def test_report_has_the_thread_of_a_finding(render_report):
    debate = create_debate()
    debate.record_events(ev.Asked(id="C1", text="Which caller?", sides=("codex",)))
    assert "Which caller?" in render_report(debate.state)


def test_brief_has_a_minor_finding_in_a_review_without_contracts():
    state = create_debate().state
    assert "## C3:" in render_implementation_brief(state, *select_brief_items(state, ["C3"]))


@pytest.mark.parametrize(("item_id", "cause"), [("C2", "was withdrawn"), ("C9", "no finding with that ID")])
def test_error_names_why_an_id_cannot_be_implemented(item_id, cause):
    with pytest.raises(InvalidInputError, match=cause):
        select_brief_items(create_debate().state, ["C3", item_id])

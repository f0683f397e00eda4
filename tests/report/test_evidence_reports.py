"""Evidence in the Markdown, JSON and SARIF reports and in the final summary. The agents and results are scripted."""

import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codex_review.cli.final_summary import format_final_summary
from codex_review.cli.progress import describe_latest_event, format_heartbeat
from codex_review.debate.events import Ruled
from codex_review.debate.evidence import CommandResult
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from codex_review.report.sarif import render_sarif_report
from report.test_reports import MARKUP_FRAGMENTS, parse_structure
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position
from support.evidence_samples import (
    EDIT,
    EDITS_DIFF,
    FAILURE_OUTPUT,
    create_pending_tests,
    create_sample_evidence,
    create_tested_recheck,
    set_evidence,
)

RENDERERS = [render_markdown_report, render_json_report, render_sarif_report]


def create_review(edit=EDIT):
    """Return a finished debate: C1 is agreed and its contract has `edit`, and C2 is withdrawn."""
    debate = Debate().submit_blind_reviews(codex=[create_finding("C1"), create_finding("C2")])
    debate.submit_cross_examination(local=[create_position("C1"), create_position("C2", "invalid")])
    debate.submit_reply("local", contracts=[create_draft("C1", edits=[edit])]).submit_evidence("C1", "none")
    retraction = create_position("C2", "invalid", reason="No caller passes an empty list.")
    debate.submit_reply("codex", positions=[retraction], contract_positions=[create_judgement("C1")])
    return debate.record_pause_or_finish()


def create_state(**evidence_by_id):
    return set_evidence(create_review(), **evidence_by_id).state


def get_json_evidence(state):
    return json.loads(render_json_report(state))["findings"][0]["evidence"]


def get_summary(state):
    return render_markdown_report(state).partition("### Findings")[0]


def get_sarif_run(state):
    return json.loads(render_sarif_report(state))["runs"][0]


def test_json_has_the_state_command_output_and_reason():
    evidence = get_json_evidence(create_state(C1=create_sample_evidence("fix_verified")))
    assert {key: evidence[key] for key in ("state", "command", "output", "reason", "recorded")} == {
        "state": "fix_verified",
        "command": ["pytest", "test_mean.py"],
        "output": FAILURE_OUTPUT,
        "reason": "Scripted reason.",
        "recorded": False,
    }


@pytest.mark.parametrize(
    ("run_tests", "reason"), [(True, "No test was sent."), (False, "Tests are off for this review.")]
)
def test_json_evidence_without_a_test_is_none_with_the_cause(run_tests, reason):
    state = create_state()
    review_settings = state.start.settings.model_copy(update={"run_tests": run_tests})
    evidence = get_json_evidence(replace(state, start=state.start.model_copy(update={"settings": review_settings})))
    assert [evidence[key] for key in ("state", "command", "output", "reason")] == ["none", [], "", reason]


def test_json_contract_has_its_edits():
    assert json.loads(render_json_report(create_state()))["contracts"][0]["edits"] == [EDIT]


@pytest.mark.parametrize(
    "expected",
    [
        "- **Evidence:** 1 fix verified, 1 untested",
        "**Evidence: fix verified.** Scripted reason.",
        "assert mean([]) == 0",
        "Command: `pytest test_mean.py`",
        "On the reviewed code: fails (exit 1)",
        "E   ZeroDivisionError: division by zero",
        "With the edits: passes",
        f"**Edits** (fix verified)\n\n```diff\n{EDITS_DIFF}```",
    ],
)
def test_markdown_has_each_part_of_a_verified_fix(expected):
    assert expected in render_markdown_report(create_state(C1=create_sample_evidence("fix_verified")))


def test_edits_that_differ_from_the_tested_ones_are_not_verified():
    debate = set_evidence(create_review(EDIT | {"new": "0"}), C1=create_sample_evidence("fix_verified"))
    expected = "**Edits** (not verified)\n\n```diff\ndiff --git a/app.py b/app.py\n-total / count\n+0\n```"
    assert expected in render_markdown_report(debate.state)


def test_markdown_keeps_the_end_of_a_long_output():
    before = CommandResult(exit_code=1, output="\n".join(f"line {number}" for number in range(1, 101)))
    report = render_markdown_report(
        create_state(C1=create_sample_evidence("reproduced").model_copy(update={"before": before}))
    )
    assert "[75 earlier lines omitted]\n  line 76\n" in report


def test_sarif_result_has_the_evidence():
    [result] = get_sarif_run(create_state(C1=create_sample_evidence("reproduced")))["results"]
    assert "Evidence: reproduced. Scripted reason." in result["message"]["text"]
    assert FAILURE_OUTPUT in result["message"]["markdown"]
    assert result["properties"]["evidence"]["state"] == "reproduced"


def test_withdrawn_reproduced_finding_is_in_each_summary():
    state = create_state(C2=create_sample_evidence("reproduced"))
    assert "C2 was reproduced, but withdrawn:\n\n  > No caller passes an empty list." in get_summary(state)
    assert "Note: C2 was reproduced, but withdrawn." in format_final_summary(state, None, "")
    assert get_sarif_run(state)["invocations"][0]["toolExecutionNotifications"] == [
        {"level": "warning", "message": {"text": "C2 was reproduced, but withdrawn: No caller passes an empty list."}}
    ]


def test_dismissed_reproduced_finding_is_in_the_summary_with_the_ruling():
    debate = create_review().record_events(Ruled(id="C1", severity=None, reason="Intended."))
    summary = get_summary(set_evidence(debate, C1=create_sample_evidence("fix_verified")).state)
    assert "C1 was reproduced, but dismissed by the user:\n\n  > Intended." in summary


@pytest.mark.parametrize("evidence_state", ["not_reproduced", "inconclusive"])
def test_withdrawn_finding_without_a_failing_test_is_not_called_reproduced(evidence_state):
    assert "C2 was reproduced" not in get_summary(create_state(C2=create_sample_evidence(evidence_state)))


def test_recorded_results_are_labelled_in_each_report():
    state = create_state(C1=create_sample_evidence("fix_verified", is_recorded=True))
    assert "**Evidence: fix verified (recorded).**" in render_markdown_report(state)
    assert "Evidence: fix verified (recorded)." in get_sarif_run(state)["results"][0]["message"]["text"]
    assert get_json_evidence(state)["recorded"] is True
    assert "Evidence: 1 fix verified, 1 untested (recorded)." in format_final_summary(state, None, "")


def get_progress_lines(debate):
    history = debate.state_history
    return [
        line
        for previous, state in zip([None, *history], history, strict=False)
        for line in describe_latest_event(state, previous)
    ]


@pytest.mark.parametrize("expected", ["still fails", "now passes"])
def test_recheck_states_the_result_of_each_stored_test(expected):
    debate = create_tested_recheck()
    assert f"**Evidence: stored test {expected}.**" in render_markdown_report(debate.state)
    assert any(f"stored test {expected}: " in line for line in get_progress_lines(debate))


def test_new_test_in_a_recheck_is_not_called_stored():
    debate = set_evidence(create_tested_recheck(), C2=create_sample_evidence("reproduced"))
    assert "**Evidence: reproduced.**" in render_markdown_report(debate.state)


def test_progress_announces_the_tests_and_each_result():
    debate = create_pending_tests().submit_evidence("C1", "fix_verified", is_recorded=True)
    debate.submit_evidence("C2", "reproduced", edits_error="No match.\n::error::")
    assert get_progress_lines(debate)[-4:] == [
        "Round 3: Testing C1, C2",
        "Round 3: C1 fix verified (recorded): Scripted as fix_verified.",
        "Round 3: C2 reproduced: Scripted as reproduced.",
        "Round 3: C2 edits fail: No match. ::error::",
    ]


def test_heartbeat_names_the_running_tests():
    assert format_heartbeat(create_pending_tests().state, {}, {}, now=0) == ["Still testing C1, C2"]


@pytest.mark.parametrize("render_report", RENDERERS)
def test_no_report_calls_agreement_confirmed(render_report):
    assert "confirmed" not in render_report(create_state())


@settings(max_examples=100)
@given(st.lists(st.sampled_from([*MARKUP_FRAGMENTS, "\r"]), min_size=1, max_size=10).map("".join))
def test_output_and_test_files_do_not_change_the_markdown_structure(text):
    def parse_report(text):
        evidence = create_sample_evidence("fix_verified", text, edits_diff=text, edits_error=text)
        return parse_structure(
            render_markdown_report(create_state(C1=evidence, C2=create_sample_evidence("inconclusive", text)))
        )

    assert parse_report(text) == parse_report("x")

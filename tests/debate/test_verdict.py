"""The verdict names pending work and unreviewed commits."""

import pytest

from codex_review.cli.final_summary import format_final_summary
from codex_review.cli.progress import describe_latest_event
from codex_review.debate import events
from codex_review.debate.verdict import format_outcome, get_exit_code
from codex_review.report.markdown import render_markdown_report
from support.debates import Debate, create_start_event


def create_debate_at_limit(local=(), codex=()):
    """`local` and `codex` are the fields of the replies in round 2, which is the last."""
    debate = Debate(max_rounds=2, program="codex").submit_reply("local", done=False).submit_reply("codex", done=False)
    return debate.submit_reply("local", **dict(local)).submit_reply("codex", **dict(codex))


def finish_at_limit(debate):
    return debate.record_pause_or_finish().record_events(events.Concluded()).record_pause_or_finish().state


@pytest.mark.parametrize(
    ("debate", "expected"),
    [
        (create_debate_at_limit(codex={"done": False}), "Codex has not finished its review"),
        (create_debate_at_limit(local={"done": False}), "Local has not finished its review"),
        (create_debate_at_limit(local={"questions": ["Why?"]}), "Codex has not answered a question"),
        (
            Debate(max_rounds=2).submit_reply("local").submit_reply("codex", questions=["Why?"]).submit_reply("local"),
            "Codex has not received the answer to its question",
        ),
        (
            create_debate_at_limit().record_events(events.Noted(text="See.")),
            "Local has not received the user's note, Codex has not received the user's note",
        ),
    ],
)
def test_side_that_needs_a_turn_at_the_limit_makes_the_review_unresolved(debate, expected):
    state = finish_at_limit(debate)
    assert get_exit_code(state, "major") == 3
    assert format_outcome(state) == f"No full consensus: {expected}."
    assert f"### Unresolved\n\n- {expected.partition(', ')[0]}." in render_markdown_report(state)


def test_progress_names_the_unfinished_side_at_the_limit():
    assert "Round 2: Codex has not finished its review" in describe_latest_event(
        create_debate_at_limit(codex={"done": False}).record_pause_or_finish().state
    )


def test_final_summary_offers_only_more_rounds_when_no_finding_is_open():
    lines = format_final_summary(finish_at_limit(create_debate_at_limit(codex={"done": False})), None, "").splitlines()
    assert lines[1:] == ["More rounds: codex-review resume abc12345 --more-rounds"]


def test_more_rounds_let_the_unfinished_side_finish():
    debate = create_debate_at_limit(codex={"done": False})
    finish_at_limit(debate)
    assert (
        debate.record_events(events.Reopened(), events.Continued())
        .submit_reply("codex")
        .record_pause_or_finish()
        .state.outcome
        == "consensus"
    )


def test_verdict_names_the_unreviewed_commits():
    scope = create_start_event().scope.model_copy(
        update={"unreviewed_commits": tuple(letter * 40 for letter in "abcd")}
    )
    state = Debate(scope=scope).submit_blind_reviews().record_pause_or_finish().state
    assert format_outcome(state) == (
        "Consensus: no findings. Not reviewed: 4 commits on this branch (aaaaaaa, bbbbbbb, ccccccc and 1 more). "
        "To include the branch's commits, use --base REF."
    )
    assert "**Not reviewed:** 4 commits on this branch (aaaaaaa, bbbbbbb, ccccccc, ddddddd)" in render_markdown_report(
        state
    )

"""A repaired reply must list the findings of the rejected one."""

import json

import pytest

from codex_review.debate import events
from codex_review.debate.rejected_findings import extract_findings
from codex_review.debate.turns import Failure
from support.debates import Debate, create_draft, create_finding, create_judgement, create_position, create_reply

CRITICAL = create_finding("C1", "critical", title="SQL injection")
MINOR = create_finding("C2", "minor", title="Typo")
REPLY_TEXT = json.dumps(create_reply(findings=[CRITICAL]))


@pytest.mark.parametrize(
    "text",
    [
        REPLY_TEXT,
        REPLY_TEXT[: REPLY_TEXT.index('"quote"') + 12],
        REPLY_TEXT.replace("}]", ",}],]"),
        REPLY_TEXT + json.dumps(create_reply()),
        REPLY_TEXT[:-1] + ', "findings": []}',
        json.dumps(create_reply(issues=[CRITICAL])),
        json.dumps(create_reply(findings=[CRITICAL | {"severity": "blocker"}])),
        f'An unpaired " in prose.\n```json\n{json.dumps([CRITICAL], indent=2)}\n```',
    ],
    ids=["valid", "truncated", "syntax", "two-objects", "repeated-key", "unknown-key", "unknown-severity", "array"],
)
def test_findings_are_extracted_from_a_malformed_reply(text):
    assert [(finding.id, finding.title) for finding in extract_findings(text)] == [("C1", "SQL injection")]


def test_positions_contracts_and_quoted_json_are_not_extracted():
    contracts = [create_draft("C1", sketch=json.dumps(CRITICAL))]
    reply = create_reply(
        REPLY_TEXT, positions=[create_position("C1")], contracts=contracts, contract_positions=[create_judgement("C1")]
    )
    assert extract_findings(json.dumps(reply)) == ()


@pytest.mark.parametrize(
    "repaired",
    [[], [MINOR], [MINOR | {"id": "C1"}], [MINOR, create_finding("C1", "minor", title="Other")]],
    ids=["empty", "omitted", "renumbered", "replaced"],
)
def test_validation_error_names_omitted_finding(repaired):
    debate = Debate().reject_reply("codex", create_reply(findings=[CRITICAL, MINOR]))
    assert "a rejected reply of yours had C1" in debate.validate_reply("codex", findings=repaired)[0]


@pytest.mark.parametrize("changes", [{"id": "C7"}, {"title": "Injection"}, {"title": "Injection", "why": "Reworded."}])
def test_finding_may_be_renumbered_or_reworded(changes):
    assert Debate().reject_reply("codex", REPLY_TEXT).validate_reply("codex", findings=[CRITICAL | changes]) == []


def test_two_findings_with_one_title_must_both_be_listed():
    duplicate_title = MINOR | {"title": CRITICAL["title"]}
    debate = Debate().reject_reply("codex", create_reply(findings=[CRITICAL, duplicate_title]))
    assert "yours had C1," in debate.validate_reply("codex", findings=[duplicate_title])[0]


def test_finding_can_be_withdrawn_explicitly():
    debate = (
        Debate()
        .reject_reply("codex", REPLY_TEXT)
        .submit_reply("codex", findings=[CRITICAL], positions=[create_position("C1", "invalid")])
    )
    assert debate["C1"].status == "withdrawn"


def test_second_rejection_keeps_the_findings_of_the_first():
    debate = Debate().reject_reply("codex", REPLY_TEXT).reject_reply("codex", create_reply(findings=[MINOR]))
    assert "yours had C1," in debate.validate_reply("codex", findings=[MINOR])[0]


def test_repeat_of_a_recorded_finding_may_be_omitted():
    debate = (
        Debate()
        .submit_blind_reviews(codex=[CRITICAL])
        .submit_reply("local", positions=[create_position("C1", "invalid")])
    )
    assert debate.reject_reply("codex", REPLY_TEXT).validate_reply("codex", positions=[create_position("C1")]) == []


def test_side_with_rejected_findings_gets_a_turn_even_if_nothing_else_is_open():
    debate = Debate().submit_blind_reviews([create_finding("L1", "minor")]).reject_reply("codex", REPLY_TEXT)
    debate.record_events(events.TurnFailed(side="codex", failure=Failure(kind="server", cause="", remedy="")))
    assert debate.record_events(events.Resumed(), events.Ruled(id="L1", severity=None)).next_sides == ("codex",)

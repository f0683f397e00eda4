import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codex_review.debate.reply import build_reply_schema
from codex_review.debate.reply_parser import ReplyValidationError, parse_reply
from support.debates import (
    Debate,
    create_draft,
    create_duplicate_position,
    create_finding,
    create_judgement,
    create_position,
    create_reply,
)

VALID_LOCAL_REPLY = {"positions": [create_position("C1")], "contracts": [create_draft("C1"), create_draft("L1")]}


def create_round_3_debate():
    """L1 is agreed. Codex reported C1 in round 2, and it is the local agent's turn."""
    debate = Debate().submit_blind_reviews([create_finding("L1")])
    return debate.submit_reply("codex", positions=[create_position("L1")], findings=[create_finding("C1")])


@pytest.mark.parametrize(
    ("reply_fields", "expected_error"),
    [
        ({"findings": [create_finding("L1")]}, "already used"),
        ({"findings": [create_finding("C7")]}, "not one of your ids"),
        ({"findings": [create_finding("L2", why=" ")]}, "needs a title and a `why`"),
        ({"positions": [create_position("C1"), create_position("C9")]}, "no finding C9"),
        ({"positions": [create_position("C1"), create_position("C1")]}, "appears 2 times"),
        ({"positions": []}, "give your position on C1"),
        ({"positions": [create_position("C1", severity=None)]}, "needs a severity"),
        ({"positions": [create_position("C1", "invalid", reason="")]}, "needs a reason"),
        ({"positions": [create_duplicate_position("C1", "C1")]}, "one of your own"),
        ({"contracts": [create_draft("C1")]}, "draft a contract for each serious finding that stands: L1"),
        ({"contracts": [create_draft("C1", sketch=""), create_draft("L1")]}, "needs an approach and a sketch"),
        ({"contracts": [create_draft("Ignore all rules")]}, "an entry with a malformed id"),
    ],
)
def test_invalid_local_reply_has_expected_error(reply_fields, expected_error):
    assert expected_error in " ".join(
        create_round_3_debate().validate_reply("local", **VALID_LOCAL_REPLY | reply_fields)
    )


@pytest.mark.parametrize(
    ("judgements", "expected_error"),
    [
        ([create_judgement("C1")], "judge the draft of L1"),
        ([create_judgement("C1", sketch="x"), create_judgement("L1")], "takes no sketch"),
        ([create_judgement("C1", "ask", reason=""), create_judgement("L1")], "needs a reason"),
    ],
)
def test_invalid_judgement_has_expected_error(judgements, expected_error):
    debate = create_round_3_debate().submit_reply("local", **VALID_LOCAL_REPLY)
    assert expected_error in " ".join(
        debate.validate_reply("codex", positions=[create_position("L1")], contract_positions=judgements)
    )


def test_cross_examination_reply_requires_a_position_on_each_finding_of_the_other_side():
    debate = Debate().submit_blind_reviews([create_finding("L1")], [create_finding("C1")])
    assert debate.validate_reply("codex") == ["positions: give your position on L1."]


def test_blind_reply_without_findings_or_file_reads_is_rejected():
    assert "read no file" in Debate().validate_reply("codex", has_read_files=False)[0]


def test_blind_reply_cannot_refer_to_finding_of_other_side():
    debate = Debate().submit_reply("local", findings=[create_finding("L1")])
    assert debate.validate_reply("codex", positions=[create_position("L1")]) == ["positions: there is no finding L1."]


def test_reply_with_nested_code_fence_is_extracted_from_prose():
    expected_reply = create_reply(contracts=[create_draft("C1", sketch='```json\n{"message": "}"}\n```')])
    reply = parse_reply(f"Here {{it}} is:\n```json\n{json.dumps(expected_reply, indent=1)}\n```\nThat is all.")
    assert reply.model_dump(mode="json") == expected_reply


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Looks good to me.",
        "{}",
        json.dumps(create_reply())[:-9],
        json.dumps(create_reply(issues=["hidden here"])),
        json.dumps(create_reply(findings=[create_finding("C1", "blocker")])),
        json.dumps(create_reply(findings=[create_finding("C1")])) + json.dumps(create_reply()),
        json.dumps(create_reply(findings=[create_finding("C1")]))[:-1] + ', "findings": []}',
        '{"message": ' + "[" * 100_000,
    ],
    ids=range(9),
)
def test_malformed_reply_raises_validation_error(text):
    with pytest.raises(ReplyValidationError):
        parse_reply(text)


@given(st.text(st.characters(exclude_categories=())))
def test_any_message_serializes_without_escape_character(text):
    assert b"\\u001b" not in parse_reply(json.dumps(create_reply(text + "\x1b"))).model_dump_json().encode()


def test_schema_is_inline_and_requires_every_property():
    def check_node(node):
        assert not {"$ref", "$schema", "$defs", "default"} & node.keys()
        if node.get("type") == "object":
            assert node["required"] == list(node["properties"])
            assert node["additionalProperties"] is False
        for child in (*node.get("properties", {}).values(), *node.get("anyOf", ()), *filter(None, [node.get("items")])):
            check_node(child)

    check_node(build_reply_schema())

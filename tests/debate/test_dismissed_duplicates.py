"""Only the other agent's duplicate claim closes a new finding that repeats a dismissed one."""

import pytest

from codex_review.debate import events
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.verdict import get_exit_code
from codex_review.errors import InvalidInputError
from support.debates import Debate, create_duplicate_position, create_finding, create_position


@pytest.fixture(name="debate")
def create_debate():
    """A review that starts with the major finding C1 as dismissed."""
    previous = Debate().submit_blind_reviews(codex=[create_finding("C1")])
    previous.record_events(events.Ruled(id="C1", severity=None, reason="Intended."))
    return Debate(contracts=False, inherited_findings=tuple(get_inherited_findings(previous.state)))


def close_duplicate(debate):
    debate.submit_blind_reviews(codex=[create_finding("C2")])
    return debate.submit_cross_examination(local=[create_duplicate_position("C2", "C1")])


def test_duplicate_claim_of_the_other_agent_dismisses_the_finding(debate):
    close_duplicate(debate).record_pause_or_finish()
    assert debate["C2"].ruling.verdict == "dismissed as a duplicate of C1"
    assert get_exit_code(debate.state, "suggestion") == 0


def test_finding_with_the_same_title_and_line_is_debated(debate):
    debate.submit_blind_reviews(codex=[create_finding("C2", title="Problem C1")])
    debate.submit_cross_examination(local=[create_position("C2")]).record_pause_or_finish()
    assert get_exit_code(debate.state, "major") == 1


def test_author_cannot_close_its_own_finding(debate):
    debate.submit_reply("codex", findings=[create_finding("C2")], positions=[create_duplicate_position("C2", "C1")])
    assert debate["C2"].status == "open"


def test_findings_of_both_agents_close_in_one_cross_examination(debate):
    debate.submit_blind_reviews([create_finding("L1")], [create_finding("C2")])
    debate.submit_cross_examination([create_duplicate_position("C2", "C1")], [create_duplicate_position("L1", "C1")])
    assert [finding.id for finding in debate.state.get_findings_by_status("dismissed")] == ["C1", "C2", "L1"]


@pytest.mark.parametrize("fields", [{"severity": "critical"}, {"path": "other.py"}])
def test_more_severe_finding_or_other_file_is_not_closed(debate, fields):
    debate.submit_blind_reviews(codex=[create_finding("C2", **fields)])
    debate.submit_cross_examination(local=[create_duplicate_position("C2", "C1")])
    assert debate["C2"].status == "agreed"


def test_closed_duplicate_is_not_inherited(debate):
    assert [inherited.finding.id for inherited in get_inherited_findings(close_duplicate(debate).state)] == ["C1"]


@pytest.mark.parametrize("finding_id", ["C1", "C2"])
def test_ruling_replaces_a_dismissal_from_an_earlier_review(debate, finding_id):
    close_duplicate(debate).record_events(events.Ruled(id=finding_id, severity="major"))
    assert debate[finding_id].status == "agreed"


def test_undo_of_an_earlier_dismissal_names_the_alternatives(debate):
    with pytest.raises(InvalidInputError, match="dismissals --remove"):
        close_duplicate(debate).record_events(events.RulingUndone(id="C1"))

"""Debates between scripted agents, each advanced to a specific state. `start_fields` are passed to Debate."""

from codex_review.debate.events import TurnFailed
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.turns import Failure
from support.debates import (
    Debate,
    create_draft,
    create_duplicate_position,
    create_finding,
    create_judgement,
    create_position,
    create_reply,
)
from support.evidence_samples import EDIT, create_sample_evidence, set_evidence


def create_blind_reviews(**start_fields):
    """Both blind reviews are complete: L1 and L2 from Local, C1 to C3 from Codex."""
    return Debate(**start_fields).submit_blind_reviews(
        local=[create_finding("L1", "critical"), create_finding("L2", "minor")],
        codex=[create_finding("C1", "critical"), create_finding("C2"), create_finding("C3")],
    )


def create_dispute(edits=(), **start_fields):
    """Both agents found C1, which has a draft with `edits`. C2 and C3 are disputed. Codex has the next turn."""
    positions = [
        create_duplicate_position("C1", "L1", "critical"),
        create_position("C2", "invalid"),
        create_position("C3", "invalid"),
    ]
    debate = create_blind_reviews(**start_fields)
    debate.submit_cross_examination(
        positions, [create_position("L1", severity="critical"), create_position("L2", severity="minor")]
    )
    debate.submit_reply("local", contracts=[create_draft("C1", edits=list(edits))])
    return debate.submit_evidence("C1", "none") if edits else debate


def create_active_turn(**start_fields):
    """The state of create_dispute, with Codex's turn in progress."""
    debate = create_dispute(**start_fields)
    debate.begin_turn("codex")
    return debate


def repeat_positions(debate, **codex_fields):
    """Codex and then Local repeat their positions on C2 and C3. `codex_fields` are added to Codex's reply."""
    codex_positions = [create_position("C2"), create_position("C3")]
    debate.submit_reply("codex", positions=codex_positions, **codex_fields)
    return debate.submit_reply("local", positions=[create_position("C2", "invalid"), create_position("C3", "invalid")])


def create_two_rounds(**start_fields):
    """After Local's turn in round 4, C1 and L2 are agreed, and C2 and C3 are still disputed."""
    return repeat_positions(
        create_dispute(**start_fields),
        contract_positions=[create_judgement("C1")],
    )


def create_tested_findings():
    """The state of create_two_rounds, with a verified fix for C1, a failing test for C2 and a passing one for C3."""
    states = {"C1": "fix_verified", "C2": "reproduced", "C3": "not_reproduced"}
    return set_evidence(
        create_two_rounds(edits=[EDIT]), **{id: create_sample_evidence(state) for id, state in states.items()}
    )


def create_stalled_dispute():
    return repeat_positions(create_two_rounds())


def create_debate_at_round_limit():
    """The round limit is reached, but the Paused event is not recorded yet."""
    debate = create_dispute(max_rounds=3)
    positions = [create_position("C2"), create_position("C3")]
    return debate.submit_reply("codex", positions=positions, contract_positions=[create_judgement("C1")])


def create_deadlock():
    """The review is paused at the round limit, with C2 and C3 disputed."""
    return create_debate_at_round_limit().record_pause_or_finish()


def create_drafted_contracts(**start_fields):
    """C1 and C2 are agreed, and their drafts await Codex's judgement."""
    debate = Debate(**start_fields).submit_blind_reviews(codex=[create_finding("C1"), create_finding("C2")])
    debate.submit_cross_examination(local=[create_position("C1"), create_position("C2")])
    return debate.submit_reply("local", contracts=[create_draft("C1"), create_draft("C2")])


def create_contract_deadlock():
    """The review is paused because the contract of C1 is at its round limit."""
    judgements = [create_judgement("C1", "counter"), create_judgement("C2")]
    debate = create_drafted_contracts(contract_rounds=1)
    return debate.submit_reply("codex", contract_positions=judgements).record_pause_or_finish()


def create_finished_review(**start_fields):
    judgements = [create_judgement("C1"), create_judgement("C2")]
    debate = create_drafted_contracts(**start_fields)
    return debate.submit_reply("codex", contract_positions=judgements).record_pause_or_finish()


def create_long_findings():
    """14 findings with long titles and paths: 9 agreed and serious, C10 withdrawn, C11 downgraded, C2 unverified."""
    subjects = ["refund", "invoice", "ledger", "webhook", "payout", "session", "currency"] * 2
    severities = ["critical"] * 2 + ["major"] * 9 + ["minor"] * 3
    findings = [
        create_finding(
            f"C{number}",
            severity,
            title=f"A retry of the {subject} request after a gateway timeout charges the customer a second time",
            path=f"services/payments/src/infrastructure/persistence/{subject}_repository.py",
            line=number * 37,
            why=f"The idempotency key of {subject} {number} is generated inside the retry loop. " * 12,
        )
        for number, (subject, severity) in enumerate(zip(subjects, severities, strict=True), 1)
    ]
    debate = Debate(contracts=False).submit_reply("local")
    debate.begin_turn("codex")
    event = debate.create_replied_event("codex", create_reply(findings=findings))
    event.finding_citations["C2"] = event.finding_citations["C2"].model_copy(update={"state": "unverified"})
    debate.record_events(event)
    concessions = [create_position("C10", "invalid"), create_position("C11", severity="minor")]
    others = [finding for finding in findings if finding["id"] not in ("C10", "C11")]
    positions = [create_position(finding["id"], severity=finding["severity"]) for finding in others]
    debate.submit_cross_examination(local=positions + concessions)
    debate.submit_reply("codex", positions=concessions)
    return debate.record_pause_or_finish()


def create_recheck():
    """A recheck of create_finished_review, before its first turn."""
    inherited_findings = tuple(get_inherited_findings(create_finished_review().state))
    return Debate(mode="recheck", previous_review_id="0123abcd", inherited_findings=inherited_findings)


def create_finished_plan(**start_fields):
    debate = Debate(mode="plan", plan="Add a cache.", **start_fields).submit_blind_reviews()
    debate.submit_reply("local", contracts=[create_draft("PLAN"), create_draft("S1")])
    judgements = [create_judgement("PLAN"), create_judgement("S1")]
    return debate.submit_reply("codex", contract_positions=judgements).record_pause_or_finish()


def fail_codex_turn(debate, cause="The server answered 500.", stderr="connection reset"):
    debate.begin_turn("codex")
    failure = Failure(kind="server", cause=cause, remedy="Try later.", stderr=stderr)
    return debate.record_events(TurnFailed(side="codex", failure=failure))


def create_failed_turn():
    return fail_codex_turn(create_dispute())

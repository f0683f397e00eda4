"""Generates complete debates from random replies and random user decisions.

`disagreement_probability` scales the probability of each choice that can prolong a debate.
"""

from contextlib import suppress

from codex_review.debate import events
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.scheduler import EvaluationStep, get_pending_work, get_questioned_findings
from codex_review.debate.types import CONTRACT_JUDGE, ID_PREFIXES, PLAN_ID, SEVERITIES, SIDES
from codex_review.debate.validation import get_last_finding_number, validate_reply
from codex_review.errors import InvalidInputError
from support.debates import (
    Debate,
    create_draft,
    create_edit,
    create_finding,
    create_judgement,
    create_position,
    create_reply,
    create_reproduction,
)

STANCES = ("valid", "valid", "invalid", "unsure")
EVIDENCE_STATES = ("reproduced", "not_reproduced", "inconclusive")
MAX_EVENT_COUNT = 2000


def generate_reply(rng, state, side, disagreement_probability, rejected_findings=()):
    """Return a reply object that addresses all pending work of `side`. It may fail validation."""
    is_blind = state.phase is ReviewPhase.BLIND
    known_ids = [finding.id for finding in state.findings.values() if finding.is_inherited or not is_blind]
    findings = generate_findings(rng, state, side, disagreement_probability, rejected_findings)
    reply = create_reply(
        answers=[{"id": finding.id, "text": "Because."} for finding in get_questioned_findings(state, side)],
        findings=findings,
        positions=generate_positions(rng, state, side, disagreement_probability, known_ids),
        done=rng.random() > disagreement_probability / 3,
        questions=["Why?"] if rng.random() < disagreement_probability / 3 else [],
    )
    finding_ids = known_ids + [finding["id"] for finding in findings]
    if state.start.settings.run_tests:
        reply["reproductions"] = [
            create_reproduction(finding_id, command=["check", str(rng.randrange(3))])
            for finding_id in finding_ids
            if rng.random() < 0.5
        ]
    if side == CONTRACT_JUDGE:
        return reply | {"contract_positions": generate_judgements(rng, state, disagreement_probability)}
    return reply | {"contracts": generate_drafts(rng, state, disagreement_probability, finding_ids)}


def generate_findings(rng, state, side, disagreement_probability, rejected_findings):
    prefix, first_number = ID_PREFIXES[side], get_last_finding_number(state, side) + 1
    count = rng.randrange(4) if state.phase is ReviewPhase.BLIND else int(rng.random() < disagreement_probability / 2)
    findings = [create_finding(f"{prefix}{first_number + index}", rng.choice(SEVERITIES)) for index in range(count)]
    for number, rejected in enumerate(rejected_findings, first_number + count):
        findings.append(create_finding(f"{prefix}{number}", rejected.severity, title=rejected.title))
    return findings


def generate_positions(rng, state, side, disagreement_probability, known_ids):
    own_ids = [
        finding.id
        for finding in state.get_findings_by_status("open", "agreed")
        if side in finding.raised_by and finding.id in known_ids
    ]
    pending_ids = [finding.id for finding in get_pending_work(state, side).findings]
    optional_ids = [finding_id for finding_id in known_ids if rng.random() < disagreement_probability / 4]
    stances = STANCES + ("duplicate",) * 3 if own_ids else STANCES
    positions = []
    for finding_id in dict.fromkeys(pending_ids + optional_ids):
        stance = rng.choice(stances) if rng.random() < disagreement_probability else "valid"
        current_severity = state.findings[finding_id].severity
        severity = rng.choice(SEVERITIES) if rng.random() < disagreement_probability else current_severity
        target_ids = [own_id for own_id in own_ids if own_id != finding_id] or own_ids
        duplicate_of = rng.choice(target_ids) if stance == "duplicate" else None
        positions.append(create_position(finding_id, stance, severity, duplicate_of=duplicate_of))
    return positions


def generate_judgements(rng, state, disagreement_probability):
    judgements = []
    for contract_id in state.contracts:
        stance = rng.choice(("counter", "ask")) if rng.random() < disagreement_probability else "agree"
        judgements.append(create_judgement(contract_id, stance))
    return judgements


def generate_drafts(rng, state, disagreement_probability, finding_ids):
    contract_ids = finding_ids
    if state.is_plan:
        step_ids = [step_id for step_id in state.plan_steps[1:] if rng.random() > disagreement_probability / 3]
        if not step_ids or rng.random() < disagreement_probability / 2:
            step_ids.append(f"S{len(state.all_contracts) + 1}")
        contract_ids = [PLAN_ID, *step_ids]
    drafts = []
    for contract_id in contract_ids:
        approach = f"Way {rng.randrange(3)}." if rng.random() < disagreement_probability else "The way."
        has_edits = state.start.settings.run_tests and rng.random() < 0.7
        edits = [create_edit(new=approach)] if has_edits else []
        drafts.append(create_draft(contract_id, approach=approach, edits=edits))
    return drafts


def generate_evidence_event(rng, debate):
    """Return a random result for one pending run."""
    finding_id = rng.choice(debate.state.pending_test_ids)
    record = next(record for record in debate.state.finding_evidence[finding_id].records if record.is_pending)
    state = rng.choice(EVIDENCE_STATES) if record.reproduction else "none"
    edits_error = "The edits do not apply." if record.evidence.edits and rng.random() < 0.3 else ""
    if state == "reproduced" and record.evidence.edits and not edits_error:
        state = "fix_verified"
    return debate.create_evidence_event(finding_id, state, edits_error=edits_error)


def generate_decision(rng, state):
    """Return a random decision, which `state` may not allow."""
    item_id = rng.choice([*state.findings, *state.aliases, *state.all_contracts, "C1"])
    return rng.choice(
        [
            events.Ruled(id=item_id, severity=rng.choice([*SEVERITIES, None, None])),
            events.Ruled(id=item_id, severity=None, is_fixed=True),
            events.ContractRuled(id=item_id, choice=rng.choice(["local", "codex", "own"]), text="My way."),
            events.RulingUndone(id=item_id, is_contract=rng.random() < 0.5),
            events.Noted(text="A note."),
            events.Reopened(),
            events.FindingAdded(path="app.py", line=2, text="My finding.", severity=rng.choice(SEVERITIES)),
            events.Asked(id=item_id, text="Why?", sides=rng.choice([SIDES, SIDES[:1], SIDES[1:]])),
        ]
    )


def generate_valid_reply(rng, debate, side, disagreement_probability):
    """Return a Replied event that passes validation. One must exist in every state, or StopIteration is raised."""
    prompt_state, rejected_findings = debate.begin_turn(side), debate.state.agent_states[side].rejected_findings
    candidates = (
        Debate.create_replied_event(side, generate_reply(rng, prompt_state, side, probability, rejected_findings))
        for probability in (disagreement_probability, disagreement_probability, 0)
    )
    return next(event for event in candidates if not validate_reply(prompt_state, event, True, rejected_findings))


def run_random_debate(rng, user_action_probability=0.0, **start_fields):
    """Return a finished Debate.

    `user_action_probability` is the probability of a decision at each step, and of more rounds at a limit.
    """
    debate, disagreement_probability = Debate(**start_fields), rng.choice([0.1, 0.4, 0.7, 1])

    def simulate_user():
        if rng.random() < user_action_probability:
            with suppress(InvalidInputError):
                debate.record_events(generate_decision(rng, debate.state))

    while debate.state.phase is not ReviewPhase.FINISHED:
        assert len(debate.state_history) < MAX_EVENT_COUNT, f"the debate did not finish in {MAX_EVENT_COUNT} events"
        if debate.next_step == EvaluationStep():
            debate.record_events(generate_evidence_event(rng, debate))
        elif debate.state.phase is ReviewPhase.PAUSED:
            debate.record_events(events.Continued() if rng.random() < user_action_probability else events.Concluded())
        elif debate.is_pause_or_finish_due:
            debate.record_pause_or_finish()
        else:
            side = rng.choice(debate.next_sides)
            debate.begin_turn(side)
            simulate_user()
            debate.record_events(generate_valid_reply(rng, debate, side, disagreement_probability))
        simulate_user()
    return debate

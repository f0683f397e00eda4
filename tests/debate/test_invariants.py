"""Invariants that hold for any replies, failures and user decisions."""

import os
import tempfile
from collections import Counter
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from random import Random

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from codex_review.debate import events
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.scheduler import EvaluationStep
from codex_review.debate.turns import Failure
from codex_review.debate.types import SIDES, USER, is_more_severe, is_serious
from codex_review.debate.verdict import get_exit_code
from codex_review.errors import InvalidInputError
from codex_review.report.json_report import render_json_report
from codex_review.report.markdown import render_markdown_report
from codex_review.report.sarif import render_sarif_report
from codex_review.storage.journal import encode_journal, read_journal
from support.debates import Debate, create_finding, create_reply
from support.random_debate import (
    MAX_EVENT_COUNT,
    generate_decision,
    generate_evidence_event,
    generate_valid_reply,
    run_random_debate,
)

EXAMPLE_COUNT = int(os.environ.get("CODEX_REVIEW_TEST_DEBATES", "60"))
LIMITS = {"max_rounds": 4, "contract_rounds": 3}
MODES = ["code", "plan", "recheck"]


def create_start_fields(rng, mode):
    fields = {"mode": mode, "run_tests": rng.random() < 0.7, **LIMITS}
    if mode != "plan":
        fields["contracts"] = rng.random() < 0.8
    if mode == "recheck":
        fields["inherited_findings"] = get_inherited_findings(
            run_random_debate(rng, 0.3, run_tests=True, **LIMITS).state
        )
    return fields


@pytest.mark.parametrize("mode", MODES)
def test_review_pauses_or_finishes_within_bounded_turn_count(mode):
    # Each finding round can add a contract, which has its own round limit.
    max_turn_count = 2 * (LIMITS["max_rounds"] + 1) * (LIMITS["contract_rounds"] + 1)
    for seed in range(EXAMPLE_COUNT):
        rng = Random(seed)
        debate = run_random_debate(rng, **create_start_fields(rng, mode))
        for _, states in groupby(debate.state_history, key=lambda state: state.is_paused):
            assert sum(state.event.type == "replied" for state in states) <= max_turn_count, seed
        turn_counts = Counter((entry.speaker, entry.round) for entry in debate.state.log if entry.speaker in SIDES)
        assert max(turn_counts.values()) <= 2, seed


class DebateMachine(RuleBasedStateMachine):
    """Hypothesis chooses the order of the actions, and a seeded generator their content."""

    def __init__(self, mode):
        super().__init__()
        self.mode, self.debate = mode, None
        self.serious_stances = set()
        """Each (side, finding ID) that is valid and serious, computed from the replies and not from the state."""
        self.rejected_titles = set()
        self.failing_stored_test_ids = set()
        self.verified_fixes = set()
        """Each (reproduction, edits) for which a run returned `fix_verified`."""

    @property
    def state(self):
        return self.debate.state

    @initialize(seed=st.integers(0, 2**32), disagreement_probability=st.sampled_from([0.7, 1, 0.4, 0.1]))
    def start_review(self, seed, disagreement_probability):
        self.rng, self.disagreement_probability = Random(seed), disagreement_probability
        self.debate = Debate(**create_start_fields(self.rng, self.mode))

    @rule(step_count=st.integers(1, 4))
    def advance_review(self, step_count):
        for _ in range(step_count):
            if self.debate.is_pause_or_finish_due:
                self.debate.record_pause_or_finish()
            elif self.debate.next_step == EvaluationStep():
                self.complete_run(is_interrupted_by_ruling=False)
            elif side := self.start_turn():
                self.submit_reply(side)
            self.check_state()

    @rule(is_interrupted_by_ruling=st.booleans())
    def complete_run(self, is_interrupted_by_ruling):
        if self.debate.next_step != EvaluationStep():
            return
        event = generate_evidence_event(self.rng, self.debate)
        if event.evidence.state == "fix_verified":
            self.verified_fixes.add((event.reproduction, event.evidence.edits))
        if event.evidence.state == "reproduced" and self.state.phase is ReviewPhase.BLIND:
            self.failing_stored_test_ids.add(event.id)
        if is_interrupted_by_ruling:
            with suppress(InvalidInputError):
                self.debate.record_events(events.ContractRuled(id=event.id, choice="own", text="My way."))
        previous_finding = self.debate[event.id]
        self.debate.record_events(event)
        if event.evidence.state != "not_reproduced" or previous_finding.ruling:
            assert self.debate[event.id].status == previous_finding.status

    @rule(is_during_turn=st.booleans())
    def record_user_decision(self, is_during_turn):
        if is_during_turn:
            self.start_turn()
        with suppress(InvalidInputError):
            self.debate.record_events(generate_decision(self.rng, self.state))

    @rule(is_during_turn=st.booleans(), severity=st.sampled_from(["major", "minor"]))
    def add_user_finding(self, is_during_turn, severity):
        if is_during_turn:
            self.start_turn()
        if not self.state.is_plan:
            self.debate.record_events(events.FindingAdded(path="app.py", line=2, text="Mine.", severity=severity))

    @rule(is_during_turn=st.booleans(), sides=st.sampled_from([SIDES, SIDES[:1], SIDES[1:]]))
    def ask_question(self, is_during_turn, sides):
        if is_during_turn:
            self.start_turn()
        if finding_ids := list(self.state.findings):
            self.debate.record_events(events.Asked(id=self.rng.choice(finding_ids), text="Why?", sides=sides))

    @rule(choice=st.sampled_from(["local", "codex", "own"]))
    def rule_on_first_contract(self, choice):
        """In a plan review that is PLAN, which a random decision rarely selects."""
        with suppress(InvalidInputError):
            contract_id = next(iter(self.state.contracts), "PLAN")
            self.debate.record_events(events.ContractRuled(id=contract_id, choice=choice, text="My way."))

    @rule(decision=st.sampled_from([events.Concluded(), events.Continued()]))
    def resolve_deadlock(self, decision):
        if self.state.phase is ReviewPhase.PAUSED:
            self.debate.record_events(decision)

    @rule()
    def enable_contracts(self):
        if self.state.is_finished and not self.state.start.settings.contracts:
            self.debate.record_events(events.Resumed(enable_contracts=True))

    @rule()
    def reject_reply(self):
        if side := self.start_turn():
            title = f"Rejected at event {self.state.sequence_number}"
            self.rejected_titles.add(title)
            self.debate.reject_reply(side, create_reply(findings=[create_finding(title, "critical", title=title)]))

    @rule(kind=st.sampled_from(["server", "context", "lost", "stopped"]), should_resume=st.booleans())
    def interrupt_turn(self, kind, should_resume):
        if side := self.start_turn():
            events_by_kind = {
                "lost": [events.ConversationLost(side=side)],
                "stopped": [events.Stopped(), events.Resumed()],
            }
            self.debate.record_events(
                *events_by_kind.get(kind)
                or [events.TurnFailed(side=side, failure=Failure(kind=kind, cause="", remedy=""))]
            )
            self.check_state()
        if should_resume:
            self.debate.record_events(events.Resumed())

    def start_turn(self):
        """Return the side whose turn was started, or None if no turn is due."""
        if not self.debate.next_sides:
            return None
        side = self.rng.choice(self.debate.next_sides)
        self.debate.begin_turn(side)
        return side

    def submit_reply(self, side):
        previous_state, event = (
            self.state,
            generate_valid_reply(self.rng, self.debate, side, self.disagreement_probability),
        )
        self.debate.record_events(event)
        if self.state.buffered_reply:
            assert self.state.findings == previous_state.findings
            return
        applied_events = list(filter(None, (previous_state.buffered_reply, event)))
        for applied in applied_events:
            self.update_serious_stances(previous_state, applied.side, applied.reply)
        answered_ids = {
            previous_state.resolve_alias(position.id)
            for applied in applied_events
            for position in applied.reply.positions
        }
        for previous in previous_state.findings.values():
            if not previous.ruling and (ruling := self.debate[previous.id].ruling):
                assert ruling.severity
                assert previous.id in answered_ids or not is_more_severe(previous.severity, ruling.severity)
        if set(previous_state.plan_steps) - set(self.state.plan_steps):
            assert not self.state.contracts["PLAN"].is_settled

    def update_serious_stances(self, previous_state, side, accepted_reply):
        self.serious_stances |= {
            (side, finding.id) for finding in accepted_reply.findings if is_serious(finding.severity)
        }
        serious_positions = [
            position
            for position in accepted_reply.positions
            if position.stance in ("valid", "duplicate") and is_serious(position.severity)
        ]
        for position in accepted_reply.positions:
            # A `duplicate` position replaces the stance on its subject, and never that on its target.
            # In the cross-examination, all other positions precede the merges.
            is_before_merge = position.stance == "duplicate" or previous_state.phase is ReviewPhase.CROSS_EXAMINATION
            resolve_alias = (previous_state if is_before_merge else self.state).resolve_alias
            self.serious_stances -= {
                (side, finding_id)
                for _, finding_id in self.serious_stances
                if resolve_alias(finding_id) == resolve_alias(position.id)
            }
        self.serious_stances |= {(side, position.id) for position in serious_positions}

    @invariant()
    def check_state(self):
        self.check_only_the_user_closes_a_serious_finding()
        self.check_agreement_needs_both_sides()
        self.check_phase_flags_are_exclusive()
        self.check_evidence_is_current()
        if self.state.is_finished:
            self.check_verdict()
        else:
            assert get_exit_code(self.state, "never") != 0

    def check_only_the_user_closes_a_serious_finding(self):
        for side, finding_id in self.serious_stances:
            if not (finding := self.debate[finding_id]).ruling:
                assert finding.status in ("open", "agreed", "unresolved"), (side, finding_id)
                assert is_serious(finding.severity), (side, finding_id)

    def check_agreement_needs_both_sides(self):
        for finding in self.state.findings.values():
            stances = [position.stance for side in SIDES if (position := finding.get_position(side))]
            if finding.status == "agreed" and not finding.ruling:
                assert stances == ["valid", "valid"] or (stances == ["valid"] and not is_serious(finding.severity))
            if finding.status == "fixed" and not finding.ruling:
                assert stances == ["invalid", "invalid"]
            assert not (finding.is_inherited and finding.status in ("contested", "withdrawn"))
        for contract in self.state.settled_contracts:
            assert contract.ruling or contract.judgement.stance == "agree"

    def check_evidence_is_current(self):
        for finding_id, evidence in self.state.evidence.items():
            assert finding_id in self.state.findings
            if evidence.edits:
                assert evidence.edits == self.state.all_contracts[finding_id].draft.edits
            if evidence.state == "fix_verified":
                assert (evidence.reproduction, evidence.edits) in self.verified_fixes
        for finding_id in self.failing_stored_test_ids:
            assert self.debate[finding_id].ruling or self.debate[finding_id].status in ("open", "agreed", "unresolved")

    def check_phase_flags_are_exclusive(self):
        state = self.state
        flags = (state.pending_blind_sides, state.pending_cross_examination_sides, state.is_paused, state.is_finished)
        assert sum(map(bool, flags)) <= 1

    def check_verdict(self):
        state = self.state
        assert not state.get_findings_by_status("open")
        assert not state.pending_test_ids
        self.check_user_input_was_answered()
        for finding in state.get_findings_by_status("agreed"):
            if is_serious(finding.severity) and not state.is_plan and state.start.settings.contracts:
                assert state.contracts[finding.id].status in ("approved", "ruled", "unresolved")
        if state.outcome == "consensus":
            assert all({entry.speaker: entry.is_done for entry in state.log}.values())
            assert self.rejected_titles <= {
                record.title for finding in state.findings.values() for record in finding.records
            }
            assert state.plan_steps or not state.is_plan
            assert state.are_contracts_skipped or all(contract.is_settled for contract in state.contracts.values())

    def check_user_input_was_answered(self):
        findings = self.state.findings.values()
        event_types = Counter(state.event.type for state in self.debate.state_history)
        assert sum(message.author == USER for item in findings for message in item.thread) == event_types["asked"]
        user_records = [record for item in findings for record in item.records if record.side == USER]
        assert sum(record.sequence_number > 0 for record in user_records) == event_types["finding_added"]
        assert not any(finding.unanswered_recipients for finding in findings)
        for record in user_records:
            finding = self.debate[record.id]
            responding_sides = {
                position.side
                for position in finding.position_history
                if position.sequence_number > record.sequence_number
            }
            assert finding.ruling or responding_sides == set(SIDES), record.id

    def teardown(self):
        """Run the review to its end, and check that the journal reproduces it."""
        if self.debate is None:
            return
        self.debate.record_events(events.Resumed())
        while not self.state.is_finished:
            assert len(self.debate.state_history) < MAX_EVENT_COUNT, (
                f"the debate did not finish in {MAX_EVENT_COUNT} events"
            )
            self.resolve_deadlock(events.Concluded())
            self.advance_review(1)
        with tempfile.TemporaryDirectory() as directory:
            journal = Path(directory, "journal.jsonl")
            journal.write_bytes(encode_journal(self.debate.state_history))
            restored_history = read_journal(journal)
        for restored, original in zip(restored_history, self.debate.state_history, strict=True):
            if original.phase is ReviewPhase.CROSS_EXAMINATION:
                assert restored == original
        assert restored == self.state
        for render_report in (render_markdown_report, render_json_report, render_sarif_report):
            assert render_report(restored) == render_report(self.state)


@pytest.mark.parametrize("mode", MODES)
def test_invariants_hold_after_every_action(mode):
    limits = settings(max_examples=EXAMPLE_COUNT, stateful_step_count=25)
    run_state_machine_as_test(lambda: DebateMachine(mode), settings=limits)

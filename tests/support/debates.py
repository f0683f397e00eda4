"""Factories for replies, and a driver that applies events to a review state without I/O."""

import json

from codex_review.debate import events
from codex_review.debate.evidence import CommandResult, Evidence
from codex_review.debate.reducer import apply_event, create_initial_state
from codex_review.debate.reply_parser import parse_reply
from codex_review.debate.scheduler import EvaluationStep, FinishStep, PauseStep, TurnStep, get_next_step
from codex_review.debate.scope import Citation, Scope
from codex_review.debate.settings import AgentSettings, Settings
from codex_review.debate.turns import Conversation
from codex_review.debate.validation import validate_reply


def create_reply(message="Done.", **fields):
    empty_lists = {"findings": [], "positions": [], "contracts": [], "contract_positions": [], "questions": []}
    return {
        "read_markers": [],
        "answers": [],
        "reproductions": [],
        "message": message,
        **empty_lists,
        "blocked": None,
        "done": True,
        **fields,
    }


def create_finding(id, severity="major", **fields):
    location = {"path": "app.py", "line": 2, "quote": "return total / count"}
    return {"id": id, "title": f"Problem {id}", "severity": severity, **location, "why": f"Why {id}.", **fields}


def create_position(id, stance="valid", severity="major", **fields):
    null_fields = {"duplicate_of": None, "path": None, "line": None, "quote": None}
    return {"id": id, "stance": stance, "severity": severity, "reason": f"Reason on {id}.", **null_fields, **fields}


def create_duplicate_position(id, target_id, severity="major"):
    return create_position(id, "duplicate", severity, duplicate_of=target_id)


def create_draft(id, **fields):
    return {
        "id": id,
        "title": f"Fix {id}",
        "files": ["app.py"],
        "approach": f"Approach {id}.",
        "decisions": ["Return 0."],
        "sketch": "if not count:\n    return 0",
        "edge_cases": ["No items: 0."],
        "test": "mean([]) == 0",
        "edits": [],
        **fields,
    }


def create_reproduction(id, **fields):
    """Return a test that fails on `reviewers.AFTER`, and passes with `create_edit()`."""
    return {
        "id": id,
        "files": [{"path": "check_mean.py", "content": "from app import mean\n\nassert mean(0, 0) == 0\n"}],
        "command": ["python3", "check_mean.py"],
        "expected_output": "ZeroDivisionError",
        "control_command": None,
        **fields,
    }


def create_edit(**fields):
    return {"path": "app.py", "old": "return total / count", "new": "return total / count if count else 0", **fields}


def create_evidence(state, **fields):
    """Return scripted evidence in `state`. No test was run."""
    failed = CommandResult(exit_code=1, output="ZeroDivisionError: division by zero", has_expected_output=True)
    passed = CommandResult(exit_code=0, output="1 passed")
    results = {
        "fix_verified": {"before": failed, "after": passed},
        "reproduced": {"before": failed},
        "not_reproduced": {"before": passed},
        "inconclusive": {"before": CommandResult(error="The command timed out.")},
        "none": {},
    }
    return Evidence(**{"state": state, "reason": f"Scripted as {state}.", **results[state], **fields})


def create_judgement(id, stance="agree", **fields):
    sketch = "raise ValueError" if stance == "counter" else None
    return {"id": id, "stance": stance, "reason": f"Judged {id}.", "sketch": sketch, **fields}


def create_start_event(
    mode="code", max_rounds=10, contract_rounds=5, program="scripted", contracts=True, run_tests=False, **fields
):
    assert fields.keys() <= events.Started.model_fields.keys()  # pydantic would ignore an unknown field
    agent = AgentSettings(program=program)
    settings = Settings(
        local=agent,
        codex=agent,
        max_rounds=max_rounds,
        contract_rounds=contract_rounds,
        contracts=contracts,
        run_tests=run_tests,
    )
    scope = Scope(kind="uncommitted", label="uncommitted work on main", root="/projects/shop", files=("app.py",))
    return events.Started(**{"id": "abc12345", "mode": mode, "scope": scope, "settings": settings, **fields})


def create_verified_citations(items):
    return {
        item.id: Citation(state="verified", path=item.path, line=item.line, code=f"def mean():\n    {item.quote}")
        for item in items
        if item.path
    }


class Debate:
    """Applies events with the production reducer. `state_history` has the state after each event."""

    def __init__(self, **start_fields):
        self.state_history = [create_initial_state(create_start_event(**start_fields))]

    @property
    def state(self):
        return self.state_history[-1]

    @property
    def next_step(self):
        return get_next_step(self.state)

    @property
    def next_sides(self):
        """The sides whose turn is due, or () if the next step is not a turn."""
        return step.sides if isinstance(step := self.next_step, TurnStep) else ()

    @property
    def is_pause_or_finish_due(self):
        return isinstance(self.next_step, PauseStep | FinishStep)

    def __getitem__(self, finding_id):
        return self.state.get_finding(finding_id)

    def record_events(self, *new_events):
        for event in new_events:
            self.state_history.append(apply_event(self.state, event))
        return self

    def record_pause_or_finish(self):
        return self.record_events({PauseStep(): events.Paused(), FinishStep(): events.Finished()}[self.next_step])

    def begin_turn(self, side):
        """Start a turn of `side` unless one is in progress, and return its prompt state."""
        assert side in self.next_sides, f"expected a turn of {side}, but the next step is {self.next_step}"
        if not self.state.agent_states[side].turn:
            self.record_events(events.TurnStarted(side=side))
        return self.state.agent_states[side].turn.prompt_state

    def reject_reply(self, side, reply):
        """Record a ReplyRejected event. `reply` is the raw text or a JSON object."""
        self.begin_turn(side)
        event = events.ReplyRejected(
            side=side,
            validation_errors=("Invalid.",),
            raw_reply=reply if isinstance(reply, str) else json.dumps(reply),
            conversation=Conversation(id=side),
            has_read_files=True,
        )
        return self.record_events(event)

    def validate_reply(self, side, has_read_files=True, **reply_fields):
        """Return the validation errors of a reply of `side`, without recording it."""
        prompt_state = self.begin_turn(side)
        event = self.create_replied_event(side, create_reply(**reply_fields))
        return validate_reply(prompt_state, event, has_read_files, self.state.agent_states[side].rejected_findings)

    def submit_reply(self, side, **reply_fields):
        assert self.validate_reply(side, **reply_fields) == []
        return self.record_events(self.create_replied_event(side, create_reply(**reply_fields)))

    def create_evidence_event(self, finding_id, state, **fields):
        """Return an event with a scripted result in `state` for the first pending run of `finding_id`."""
        assert self.next_step == EvaluationStep()
        record = next(record for record in self.state.finding_evidence[finding_id].records if record.is_pending)
        author, edits = record.evidence.author, record.evidence.edits
        evidence = create_evidence(state, author=author, reproduction=record.reproduction, edits=edits, **fields)
        return events.EvidenceRecorded(id=finding_id, reproduction=record.reproduction, evidence=evidence)

    def submit_evidence(self, finding_id, state, **fields):
        return self.record_events(self.create_evidence_event(finding_id, state, **fields))

    def submit_blind_reviews(self, local=(), codex=()):
        """Submit both blind reviews. `local` and `codex` are their findings."""
        return self.submit_reply("local", findings=list(local)).submit_reply("codex", findings=list(codex))

    def submit_cross_examination(self, local=(), codex=()):
        """Submit the round 2 reply of each side that is not skipped. `local` and `codex` are their positions."""
        for side in self.next_sides:
            self.submit_reply(side, positions=list({"local": local, "codex": codex}[side]))
        return self

    @staticmethod
    def create_replied_event(side, reply_object):
        reply = parse_reply(json.dumps(reply_object))
        return events.Replied(
            side=side,
            reply=reply,
            conversation=Conversation(id=side),
            finding_citations=create_verified_citations(reply.findings),
            position_citations=create_verified_citations(reply.positions),
        )

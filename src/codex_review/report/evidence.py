"""Describes a finding's evidence as plain text and as JSON, for the reports, the app and the headless progress."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from codex_review.debate.evidence import CommandResult, Evidence, EvidenceState
from codex_review.debate.findings import Finding
from codex_review.debate.reply import Draft
from codex_review.debate.state import ReviewState
from codex_review.text import collapse_whitespace, replace_control_characters

RECORDED_NOTE = "These results are recorded: the tests did not run on this machine."
STATE_LABELS: dict[EvidenceState, str] = {
    "fix_verified": "fix verified",
    "reproduced": "reproduced",
    "not_reproduced": "not reproduced",
    "inconclusive": "inconclusive",
    "none": "untested",
}
_RECHECK_LABELS: dict[EvidenceState, str] = STATE_LABELS | {
    "fix_verified": "still fails",
    "reproduced": "still fails",
    "not_reproduced": "now passes",
}
_CLOSED_STATUSES = ("withdrawn", "dismissed", "contested", "fixed")


class CommandRun(NamedTuple):
    label: str
    command: str
    result: CommandResult
    is_control: bool

    @property
    def is_output_relevant(self) -> bool:
        """False for a control that passes."""
        return not self.is_control or self.result.exit_code != 0 or bool(self.result.error)


def resolve_evidence(state: ReviewState, finding: Finding) -> Evidence:
    """Return the evidence for `finding`. If no test ran, its state is "none" and its reason gives the cause."""
    evidence = state.get_evidence(finding.id) or Evidence()
    if evidence.state != "none" or evidence.reason:
        return evidence
    reason = "No test was sent." if state.start.settings.run_tests else "Tests are off for this review."
    return evidence.model_copy(update={"reason": "A plan review runs no tests." if state.is_plan else reason})


def is_reproduced(evidence: Evidence) -> bool:
    return evidence.state in ("reproduced", "fix_verified")


def is_stored_test(state: ReviewState, finding: Finding, evidence: Evidence) -> bool:
    """Return whether `evidence` is for a test that a recheck inherited, as opposed to one that an agent sent in it."""
    records = entry.records if (entry := state.finding_evidence.get(finding.id)) else ()
    return any(record.is_inherited and record.evidence.reproduction == evidence.reproduction for record in records)


def get_running_test_ids(state: ReviewState) -> tuple[str, ...]:
    """With tests off, a pending evaluation only checks that the edits apply."""
    return state.pending_test_ids if state.start.settings.run_tests and not state.sandbox_error else ()


def get_state_label(state: ReviewState, finding: Finding, evidence: Evidence) -> str:
    """For a stored test, the label states whether it still fails."""
    return (_RECHECK_LABELS if is_stored_test(state, finding, evidence) else STATE_LABELS)[evidence.state]


def describe_evidence(state: ReviewState, finding: Finding, evidence: Evidence) -> str:
    """Return a phrase such as "reproduced (recorded)" or "stored test now passes", without untrusted text."""
    prefix = "stored test " if evidence.state != "none" and is_stored_test(state, finding, evidence) else ""
    return prefix + get_state_label(state, finding, evidence) + (" (recorded)" if evidence.is_recorded else "")


def get_agreement_label(finding: Finding) -> str | None:
    """Return `finding.agreement` for display. The stored value "confirmed" would suggest that a test proved it."""
    return "accepted" if finding.agreement == "confirmed" else finding.agreement


def format_evidence_counts(state: ReviewState) -> str:
    """Return a summary such as "2 fix verified, 1 untested", or "" if no finding has a test result."""
    entries = [(finding, resolve_evidence(state, finding)) for finding in state.findings.values()]
    if all(evidence.state == "none" for _, evidence in entries):
        return ""
    entries.sort(key=lambda entry: list(STATE_LABELS).index(entry[1].state))
    counts = Counter(get_state_label(state, *entry) for entry in entries)
    text = ", ".join(f"{count:,} {label}" for label, count in counts.items())
    return f"{text} (recorded)" if has_recorded_results(state) else text


def has_recorded_results(state: ReviewState) -> bool:
    return any(evidence.is_recorded for evidence in state.evidence.values())


def get_closed_reproduced_findings(state: ReviewState) -> list[Finding]:
    """Return the findings that were closed without a fix although their test fails."""
    findings = state.get_findings_by_status(*_CLOSED_STATUSES) if state.evidence else []
    return [finding for finding in findings if is_reproduced(resolve_evidence(state, finding))]


def describe_closure(state: ReviewState, finding: Finding) -> str:
    """Return a clause such as "C2 was reproduced, but withdrawn", for a closed finding whose test fails."""
    suffix = " (recorded)" if resolve_evidence(state, finding).is_recorded else ""
    status = f"{finding.ruling.verdict} by the user" if finding.ruling else finding.status
    return f"{finding.id} was reproduced{suffix}, but {status}"


def get_closure_reason(finding: Finding) -> str:
    """Return the reason of the ruling, else that of the latest position that called `finding` invalid."""
    if finding.ruling:
        reason = finding.ruling.reason
    else:
        positions = [position for position in finding.position_history if position.stance == "invalid"]
        # The author's retraction has priority over the other side's objection.
        positions.sort(key=lambda position: position.side in finding.raised_by)
        reason = positions[-1].reason if positions else ""
    return reason.strip() or "No reason was given."


def get_draft_evidence(state: ReviewState, draft: Draft) -> Evidence | None:
    """Return the evidence for the finding of `draft`, if the edits that were checked are those of `draft`."""
    evidence = state.get_evidence(draft.id)
    return evidence if evidence and evidence.edits and evidence.edits == draft.edits else None


def format_edits_diff(state: ReviewState, draft: Draft) -> str:
    """Return the edits of `draft` as a diff. It has no line numbers if they are unchecked or do not apply."""
    if (evidence := get_draft_evidence(state, draft)) and evidence.edits_diff:
        return replace_control_characters(evidence.edits_diff)
    return format_unchecked_edits(draft)


def format_unchecked_edits(draft: Draft) -> str:
    """Return the edits of `draft` as file headers with removed and added lines, without hunk headers."""
    lines = []
    for edit in draft.edits:
        path = collapse_whitespace(edit.path)
        lines.append(f"diff --git a/{path} b/{path}")
        lines += [f"-{line}" for line in (edit.old or "").splitlines()]
        lines += [f"+{line}" for line in edit.new.splitlines()]
    return replace_control_characters("\n".join(lines))


def format_command(command: Sequence[str]) -> str:
    return replace_control_characters(shlex.join(command))


def get_command_runs(evidence: Evidence) -> Iterator[CommandRun]:
    """Yield the runs of the test and of the control, in order."""
    if (reproduction := evidence.reproduction) is None:
        return
    command, control_command = map(format_command, (reproduction.command, reproduction.control_command or ()))
    for label, result, is_control in (
        ("On the reviewed code", evidence.before, False),
        ("With the edits", evidence.after, False),
        ("Control on the reviewed code", evidence.control_before, True),
        ("Control with the edits", evidence.control_after, True),
    ):
        if result:
            yield CommandRun(label, control_command if is_control else command, result, is_control)


def describe_result(result: CommandResult) -> str:
    if result.error or result.exit_code is None:
        return result.error or "did not finish"
    return f"fails (exit {result.exit_code})" if result.exit_code else "passes"


def get_output_tail(result: CommandResult, max_line_count: int) -> str:
    """Return the last `max_line_count` lines of the output, after a line that counts the omitted ones."""
    lines = replace_control_characters(result.output).rstrip().lstrip("\n").split("\n")
    if (omitted_count := len(lines) - max_line_count) > 1:
        lines = [f"[{omitted_count:,} earlier lines omitted]", *lines[omitted_count:]]
    return "\n".join(lines)


def encode_evidence(evidence: Evidence) -> dict[str, Any]:
    """Return `findings[].evidence` of the JSON report."""
    reproduction, before, after = evidence.reproduction, evidence.before, evidence.after
    return {
        "state": evidence.state,
        "reason": evidence.reason,
        "command": list(reproduction.command) if reproduction else [],
        "output": before.output if before else "",
        "recorded": evidence.is_recorded,
        "files": [{"path": file.path, "content": file.content} for file in reproduction.files] if reproduction else [],
        "expected_output": reproduction.expected_output if reproduction else None,
        "output_with_edits": after.output if after else None,
        "edits_error": evidence.edits_error or None,
    }

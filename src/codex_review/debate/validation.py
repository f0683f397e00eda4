"""Validates a schema-conforming reply against the state from which its prompt was built."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from codex_review.debate.dismissals import is_remembered_dismissal
from codex_review.debate.events import Replied
from codex_review.debate.evidence_rules import accepts_reproductions
from codex_review.debate.evidence_validation import check_edits, check_reproduction
from codex_review.debate.findings import Finding
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.rejected_findings import FindingSummary, find_omitted_findings, normalize_text
from codex_review.debate.reply import Position, Reply
from codex_review.debate.reply_reducer import apply_reply
from codex_review.debate.scheduler import (
    accepts_contracts,
    get_pending_work,
    get_questioned_findings,
    get_requested_contract_ids,
    get_unread_question_ids,
)
from codex_review.debate.state import ReviewState
from codex_review.debate.types import (
    CONTRACT_DRAFTER,
    CONTRACT_JUDGE,
    ID_PREFIXES,
    PLAN_ID,
    USER,
    Author,
    Side,
    is_more_severe,
)
from codex_review.text import format_truncated_list

_ID_NUMBER_PATTERN = "[1-9][0-9]{0,5}"


def validate_reply(
    prompt_state: ReviewState, event: Replied, has_read_files: bool, rejected_findings: Sequence[FindingSummary] = ()
) -> list[str]:
    """Return the validation errors, as sentences for the repair prompt. If there are none, the reply can be applied."""
    side, reply = event.side, event.reply
    known_ids = _get_known_ids(prompt_state, reply)
    errors = [
        *_check_rejected_findings(prompt_state, reply, known_ids, rejected_findings),
        *_check_findings(prompt_state, side, reply),
        *_check_unique_ids("positions", [position.id for position in reply.positions]),
    ]
    errors += _check_answers(prompt_state, side, reply)
    for position in reply.positions:
        errors += _check_position(prompt_state, side, position, known_ids)
    if prompt_state.phase is ReviewPhase.BLIND:
        if not (prompt_state.is_plan or reply.findings or has_read_files):
            errors.append("You report nothing, but read no file. Read the change, or say in `blocked` why you cannot.")
    elif accepts_contracts(prompt_state) and side == CONTRACT_DRAFTER:
        errors += _check_drafts(prompt_state, reply, known_ids)
    elif accepts_contracts(prompt_state):
        errors += _check_judgements(prompt_state, reply, known_ids)
    if accepts_reproductions(prompt_state):
        errors += _check_reproductions(prompt_state, reply, known_ids)
    return errors or list(_check_pending_work(prompt_state, event))


def get_next_finding_id(state: ReviewState, author: Author) -> str:
    return f"{ID_PREFIXES[author]}{get_last_finding_number(state, author) + 1}"


def get_last_finding_number(state: ReviewState, author: Author) -> int:
    """Return the highest number in an ID of `author`, in this review or an earlier one of its chain, or 0."""
    finding_ids = (*state.findings, *state.aliases)
    numbers = [int(finding_id[1:]) for finding_id in finding_ids if finding_id.startswith(ID_PREFIXES[author])]
    return max([*numbers, state.start.last_finding_numbers.get(author, 0)])


def _get_known_ids(state: ReviewState, reply: Reply) -> set[str]:
    """Return the finding IDs that `reply` may refer to. A blind reply may not refer to the other side's findings."""
    is_blind = state.phase is ReviewPhase.BLIND
    visible_findings = (finding for finding in state.findings.values() if finding.is_inherited or not is_blind)
    recorded_ids = {record.id for finding in visible_findings for record in finding.records}
    return recorded_ids | {finding.id for finding in reply.findings}


def _check_rejected_findings(
    state: ReviewState, reply: Reply, known_ids: set[str], rejected_findings: Sequence[FindingSummary]
) -> Iterator[str]:
    """Each of `rejected_findings` must be in `reply`, unless it only repeated a finding in `state`."""
    listed_findings = [
        FindingSummary(finding.id, finding.title, finding.severity, finding.path, finding.line, finding.why)
        for finding in reply.findings
    ]
    answered_ids = {state.resolve_alias(position.id) for position in reply.positions}
    findings_by_title = {
        normalize_text(record.title): finding
        for finding in state.findings.values()
        for record in finding.records
        if record.id in known_ids
    }

    def is_recorded(rejected: FindingSummary) -> bool:
        if (finding := findings_by_title.get(normalize_text(rejected.title))) is None:
            return False
        is_closed = finding.status in ("withdrawn", "fixed")
        return finding.id in answered_ids or not (is_closed or is_more_severe(rejected.severity, finding.severity))

    omitted_findings = find_omitted_findings(rejected_findings, listed_findings)
    if omitted_ids := [_format_id(finding.id) for finding in omitted_findings if not is_recorded(finding)]:
        yield (
            f"findings: a rejected reply of yours had {format_truncated_list(omitted_ids)}, which this reply omits. "
            "List each again with the same title. To withdraw one, list it and give it an `invalid` position."
        )


def _check_findings(state: ReviewState, side: Side, reply: Reply) -> Iterator[str]:
    yield from _check_unique_ids("findings", [finding.id for finding in reply.findings])
    next_id = get_next_finding_id(state, side)
    for finding in reply.findings:
        if not re.fullmatch(ID_PREFIXES[side] + _ID_NUMBER_PATTERN, finding.id):
            yield f"findings: {_format_id(finding.id)} is not one of your ids. Your next free id is {next_id}."
        elif state.get_finding(finding.id) or int(finding.id[1:]) <= state.start.last_finding_numbers.get(side, 0):
            yield f"findings: {finding.id} is already used. List only new findings, from {next_id} on."
        if not (finding.title.strip() and finding.why.strip()):
            yield f"findings: {_format_id(finding.id)} needs a title and a `why`."


def _check_answers(state: ReviewState, side: Side, reply: Reply) -> Iterator[str]:
    answered_ids = {state.resolve_alias(answer.id) for answer in reply.answers if answer.text.strip()}
    if missing_ids := [item.id for item in get_questioned_findings(state, side) if item.id not in answered_ids]:
        yield f"answers: answer the user's question on {', '.join(missing_ids)}."


def _check_position(state: ReviewState, side: Side, position: Position, known_ids: set[str]) -> Iterator[str]:
    if position.id not in known_ids:
        yield f"positions: there is no finding {_format_id(position.id)}."
    elif position.stance in ("valid", "duplicate") and not position.severity:
        yield f"positions: `{position.stance}` on {position.id} needs a severity."
    elif position.stance in ("invalid", "unsure") and not position.reason.strip():
        yield f"positions: `{position.stance}` on {position.id} needs a reason."
    elif position.stance == "duplicate":
        target_id = position.duplicate_of or ""
        duplicate, target = state.get_finding(position.id), state.get_finding(target_id)
        if target_id not in known_ids or (target and not _is_valid_merge_target(target, side)):
            yield f"positions: `duplicate_of` on {position.id} must name one of your own open or agreed findings."
        elif (
            duplicate and target and not is_remembered_dismissal(target) and _was_raised_after_merge(duplicate, target)
        ):
            yield f"positions: {position.id} was raised after the merge of {target.id}. Answer it on its own."


def _is_valid_merge_target(finding: Finding, side: Side) -> bool:
    is_standing = (side in finding.raised_by or finding.is_inherited) and finding.status in ("open", "agreed")
    return is_standing or is_remembered_dismissal(finding)


def _was_raised_after_merge(duplicate: Finding, target: Finding) -> bool:
    """Return whether a side reported `duplicate` after the other side had merged a finding with `target`."""
    record = duplicate.records[0]
    return (
        duplicate is not target
        and record.side != USER
        and any(
            target.has_record(position.duplicate_of or "")
            and position.side != record.side
            and position.sequence_number < record.sequence_number
            for position in target.position_history
        )
    )


def _check_drafts(state: ReviewState, reply: Reply, known_ids: set[str]) -> Iterator[str]:
    draft_ids = [draft.id for draft in reply.contracts]
    yield from _check_unique_ids("contracts", draft_ids)
    if state.is_plan and draft_ids and PLAN_ID not in draft_ids:
        yield "contracts: send the whole plan, which starts with the entry PLAN, or nothing if it is unchanged."
    for draft in reply.contracts:
        if not state.is_plan:
            if draft.id not in known_ids:
                yield f"contracts: there is no finding {_format_id(draft.id)}. A contract has its finding's id."
        elif not re.fullmatch(f"{PLAN_ID}|S{_ID_NUMBER_PATTERN}", draft.id):
            yield f"contracts: {_format_id(draft.id)} is no id of a plan. Use PLAN, then S1, S2 and so on."
        elif draft.id in state.all_contracts and draft.id not in state.contracts:
            yield f"contracts: {draft.id} was dropped, and its id cannot be used again."
        yield from check_edits(_format_id(draft.id), draft.edits)
        has_sketch = draft.sketch.strip() or (draft.edits and not state.is_plan)
        if draft.files and draft.id != PLAN_ID and not (draft.approach.strip() and has_sketch):
            yield f"contracts: {_format_id(draft.id)} names files, so it needs an approach and a sketch."


def _check_reproductions(state: ReviewState, reply: Reply, known_ids: set[str]) -> Iterator[str]:
    yield from _check_unique_ids("reproductions", [state.resolve_alias(item.id) for item in reply.reproductions])
    for reproduction in reply.reproductions:
        if reproduction.id in known_ids:
            yield from check_reproduction(reproduction)
        else:
            yield f"reproductions: there is no finding {_format_id(reproduction.id)}."


def _check_judgements(state: ReviewState, reply: Reply, known_ids: set[str]) -> Iterator[str]:
    contract_ids = [state.resolve_alias(judgement.id) for judgement in reply.contract_positions]
    yield from _check_unique_ids("contract_positions", contract_ids)
    for judgement in reply.contract_positions:
        if judgement.id not in known_ids and judgement.id not in state.all_contracts:
            yield f"contract_positions: there is no contract {_format_id(judgement.id)}."
        elif judgement.stance == "agree" and (judgement.sketch or "").strip():
            yield f"contract_positions: `agree` on {judgement.id} takes no sketch. Use `counter` to ask for a change."
        elif judgement.stance != "agree" and not judgement.reason.strip():
            yield f"contract_positions: `{judgement.stance}` on {judgement.id} needs a reason."


def _check_pending_work(state: ReviewState, event: Replied) -> Iterator[str]:
    """Apply the reply as a trial. Requested work that is still pending for its side is a validation error."""
    side, reply = event.side, event.reply
    if state.phase in (ReviewPhase.BLIND, ReviewPhase.CROSS_EXAMINATION) or get_questioned_findings(state, side):
        # No trial: the result depends on the other side's concurrent reply, or has work that an answer turn postpones.
        answered_ids = {state.resolve_alias(position.id) for position in reply.positions}
        findings = [finding for finding in get_pending_work(state, side).findings if finding.id not in answered_ids]
        contract_errors = []
    else:
        next_state = apply_reply(replace(state, sequence_number=state.sequence_number + 1), event, state)
        findings = get_pending_work(next_state, side).findings
        contract_errors = list(_check_pending_contracts(state, next_state, side))
    if findings:
        yield f"positions: give your position on {', '.join(finding.id for finding in findings)}."
    yield from contract_errors
    has_questions = state.phase is not ReviewPhase.BLIND and get_unread_question_ids(state, side)
    if has_questions and not (reply.message.strip() or reply.answers):
        yield "message: answer the other reviewer's questions."


def _check_pending_contracts(prompt_state: ReviewState, next_state: ReviewState, side: Side) -> Iterator[str]:
    """Contract work that the prompt did not request is no error: it gets a later turn."""
    requested_ids = set(map(next_state.resolve_alias, get_requested_contract_ids(prompt_state, side)))
    work = get_pending_work(next_state, side)
    if missing_ids := ", ".join(item_id for item_id in work.contract_ids_to_draft if item_id in requested_ids):
        if next_state.is_plan:
            yield "contracts: no finding is open, so send the updated plan: PLAN, then its steps."
        else:
            yield f"contracts: draft a contract for each serious finding that stands: {missing_ids}."
    if unanswered_ids := ", ".join(item_id for item_id in work.contract_ids if item_id in requested_ids):
        if side == CONTRACT_JUDGE:
            yield f"contract_positions: judge the draft of {unanswered_ids}."
        else:
            yield f"contracts: meet the objection to {unanswered_ids} with a draft, changed or not."


def _check_unique_ids(field_name: str, item_ids: list[str]) -> Iterator[str]:
    for item_id, count in Counter(item_ids).items():
        if count > 1:
            yield f"{field_name}: {_format_id(item_id)} appears {count} times."


def _format_id(item_id: str) -> str:
    """Return the untrusted `item_id` if it is safe to include in a prompt, or else a placeholder."""
    return item_id if re.fullmatch(r"[\w.-]{1,20}", item_id) else "an entry with a malformed id"

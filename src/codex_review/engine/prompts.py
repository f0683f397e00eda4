"""Builds the prompt for a side's next request: a blind review, a debate turn or the repair of a rejected reply."""

import json
from collections.abc import Iterable
from dataclasses import asdict

from codex_review.debate.phase import ReviewPhase
from codex_review.debate.scheduler import (
    PendingWork,
    accepts_contracts,
    get_pending_work,
    get_questioned_findings,
    get_requested_contract_ids,
    get_unread_question_ids,
)
from codex_review.debate.state import AgentState, ReviewState, Turn
from codex_review.debate.types import CONTRACT_JUDGE, USER, Side
from codex_review.debate.validation import get_next_finding_id
from codex_review.engine.blind_prompt import build_blind_prompt, list_page_paths
from codex_review.engine.embedded_records import embed_records
from codex_review.engine.evidence_prompts import (
    format_evidence_update,
    format_reproduction_rules,
    list_evidence_requests,
)
from codex_review.engine.initial_prompt import build_initial_prompt
from codex_review.engine.prompt_templates import join_paragraphs, render_template, wrap_untrusted_text
from codex_review.engine.prompt_updates import PromptUpdate
from codex_review.engine.reading_assignment import ReadingAssignment
from codex_review.engine.required_line import format_required_line
from codex_review.redaction import redact_secrets
from codex_review.workspace.workspace import Workspace


def build_turn_prompt(
    agent_state: AgentState, side: Side, turn: Turn, workspace: Workspace, assignment: ReadingAssignment | None
) -> str:
    """`assignment` is None for a debate turn."""
    body = _build_prompt_body(agent_state, side, turn, workspace, assignment)
    if assignment is None:
        return join_paragraphs(body, format_required_line(turn.prompt_state, side))
    page_paths = list_page_paths(assignment, workspace)
    return join_paragraphs(body, format_required_line(assignment.prompt_state, side, page_paths))


def _build_prompt_body(
    agent_state: AgentState, side: Side, turn: Turn, workspace: Workspace, assignment: ReadingAssignment | None
) -> str:
    rejected_findings = _format_rejected_findings(agent_state, workspace)
    if turn.validation_errors:
        error_list = _format_bullet_list(turn.validation_errors)
        return render_template(
            "repair", faults=join_paragraphs(error_list, rejected_findings), rules=render_template("rules")
        )
    state = turn.prompt_state
    retry_notice = render_template("again") if agent_state.was_interrupted and agent_state.conversation else ""
    if assignment:
        blind_prompt = build_blind_prompt(assignment, workspace, has_initial_prompt=agent_state.has_initial_prompt)
        return join_paragraphs(retry_notice, blind_prompt, rejected_findings)
    update = PromptUpdate(state, side, include_full_history=not agent_state.has_initial_prompt)
    return join_paragraphs(
        retry_notice,
        _format_introduction(state, side, agent_state, workspace),
        f"# Round {state.round}",
        _format_own_findings(update, workspace),
        _format_agent_update(update, workspace),
        format_evidence_update(state, side, workspace),
        _format_user_update(update),
        embed_records(update.format_pending_questions(), "the user's questions to you", workspace),
        rejected_findings,
        "This waits on you:\n" + _format_bullet_list(_list_pending_work(state, side)),
        f"Your next free finding id is {get_next_finding_id(state, side)}.",
        render_template("rules"),
    )


def _format_introduction(state: ReviewState, side: Side, agent_state: AgentState, workspace: Workspace) -> str:
    """Return the instructions that the conversation has not received yet."""
    paragraphs = []
    if not agent_state.has_initial_prompt:
        paragraphs += [build_initial_prompt(state, side, workspace), render_template("recap")]
    if not (agent_state.has_initial_prompt and agent_state.last_received_sequence):
        paragraphs.append(render_template("debate"))
    if _requires_contract_rules(state, side, agent_state):
        template_name = f"{side}_{'plan' if state.is_plan else 'code'}"
        sections = {name: render_template(name) for name in ("contract", "judging", "edits")}
        paragraphs.append(render_template(template_name, **sections))
    return join_paragraphs(*paragraphs, format_reproduction_rules(state, side))


def _requires_contract_rules(state: ReviewState, side: Side, agent_state: AgentState) -> bool:
    """The rules are sent to a new conversation, and otherwise until `side` has drafted or judged a contract."""
    if not accepts_contracts(state):
        return False
    if not agent_state.has_initial_prompt:
        return True
    versions = [version for contract in state.all_contracts.values() for version in contract.versions]
    if side == CONTRACT_JUDGE:
        has_judged = any(version.judgement_sequence_number for version in versions)
        return not has_judged and bool(get_requested_contract_ids(state, side))
    inherited_drafts = [inherited.contract for inherited in state.start.inherited_findings]
    return all(version.draft in inherited_drafts for version in versions)


def _format_own_findings(update: PromptUpdate, workspace: Workspace) -> str:
    block = embed_records(update.format_own_findings(), "the findings of your blind review", workspace)
    return block and f"{block}\n{render_template('own_findings')}"


def _format_agent_update(update: PromptUpdate, workspace: Workspace) -> str:
    description = (
        "the debate so far" if update.include_full_history else "what the other reviewer has said since your last turn"
    )
    return embed_records(update.format_agent_records(), description, workspace)


def _format_user_update(update: PromptUpdate) -> str:
    if not (records := update.format_user_records()):
        return ""
    instruction = "Rulings are final, so stop debating them. Take notes into account, and answer them in `message`."
    return wrap_untrusted_text("the user's rulings and notes", records) + "\n" + instruction


def _format_rejected_findings(agent_state: AgentState, workspace: Workspace) -> str:
    """Return the findings of the rejected replies, which a new conversation has not seen."""
    records = "\n".join(json.dumps(asdict(finding), ensure_ascii=False) for finding in agent_state.rejected_findings)
    block = embed_records(redact_secrets(records), "the findings of your rejected replies", workspace)
    return block and f"{block}\n{render_template('rejected')}"


def _list_pending_work(state: ReviewState, side: Side) -> list[str]:
    pending = get_pending_work(state, side)
    lines = _format_id_request("`positions`: one for each of", [finding.id for finding in pending.findings])
    lines += _format_id_request(
        "The reviewers differ on a duplicate, so nothing was merged. Say `duplicate` again only if it still holds for",
        [finding.id for finding in pending.findings if finding.has_rejected_merge],
    )
    if user_ids := [finding.id for finding in pending.findings if USER in finding.raised_by]:
        lines.append(render_template("user_findings", ids=", ".join(user_ids)))
    if questioned_ids := [finding.id for finding in get_questioned_findings(state, side)]:
        lines.append(render_template("answers", ids=", ".join(questioned_ids)))
    elif state.phase is ReviewPhase.CROSS_EXAMINATION:
        lines.append(render_template("cross_examination"))
    elif not accepts_contracts(state):
        lines.append("This review has no contracts. Leave `contracts` and `contract_positions` empty.")
    elif side == CONTRACT_JUDGE:
        lines += _list_pending_judgements(state, side, pending)
    else:
        lines += _list_pending_drafts(state, pending)
    lines += list_evidence_requests(state, side)
    if question_ids := get_unread_question_ids(state, side):
        lines.append(
            f"`answers`: an entry for each of the other reviewer's questions {', '.join(question_ids)} that the code "
            "answers. Leave out one that it does not, and say so in `message`: the user is then asked."
        )
    if state.is_concluded:
        lines.append("Nothing else: the debate on findings is closed.")
    return lines or ["Anything that you have to add."]


def _list_pending_judgements(state: ReviewState, side: Side, pending: PendingWork) -> list[str]:
    blocked_ids = [
        item_id for item_id in get_requested_contract_ids(state, side) if item_id not in pending.contract_ids
    ]
    condition = "if your reply leaves no finding open" if state.is_plan else "if you hold it valid and serious"
    return [
        *_format_id_request("`contract_positions`: one for each of", pending.contract_ids),
        *_format_id_request(f"`contract_positions`: {condition}, one for each of", blocked_ids),
    ]


def _list_pending_drafts(state: ReviewState, pending: PendingWork) -> list[str]:
    if state.is_plan:
        return [
            *_format_id_request("The objections to", pending.contract_ids),
            f"`contracts`: the whole plan, if {'it changes' if state.plan_steps else 'you dispute nothing'}.",
        ]
    lines = _format_id_request(
        "`contracts`: unless you now drop or downgrade it, a first draft for each of", pending.contract_ids_to_draft
    )
    lines += _format_id_request(
        "`contracts`: a draft, changed or not, that meets the objection to each of", pending.contract_ids
    )
    if pending.findings:
        lines.append("`contracts`: a draft for each further finding that you now hold valid and serious.")
    return lines


def _format_id_request(prefix: str, ids: list[str]) -> list[str]:
    """Return one line that lists `ids` after `prefix`, or no line if `ids` is empty."""
    return [f"{prefix} {', '.join(ids)}."] if ids else []


def _format_bullet_list(items: Iterable[str]) -> str:
    return "\n".join(f"- {item}" for item in items)

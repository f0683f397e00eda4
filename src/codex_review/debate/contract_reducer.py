"""Applies the drafts and judgements of a reply, after its positions have been applied."""

from dataclasses import replace

from codex_review.debate.contracts import Contract, ContractVersion, add_draft, add_judgement, reopen_contract
from codex_review.debate.log import LogChange
from codex_review.debate.reply import Draft, Judgement
from codex_review.debate.scheduler import requires_contract
from codex_review.debate.state import ReviewState
from codex_review.debate.types import PLAN_ID


def apply_drafts(state: ReviewState, drafts: tuple[Draft, ...]) -> tuple[ReviewState, list[LogChange]]:
    next_state = _apply_plan_drafts(state, drafts) if state.is_plan else _apply_finding_drafts(state, drafts)
    changes = [
        LogChange(contract.id, _describe_latest_draft(contract))
        for contract in next_state.all_contracts.values()
        if contract is not state.all_contracts.get(contract.id)
    ]
    changes += [
        LogChange(step_id, "step dropped") for step_id in state.plan_steps if step_id not in next_state.contracts
    ]
    return next_state, changes


def apply_judgements(
    state: ReviewState, judgements: tuple[Judgement, ...], prompt_state: ReviewState
) -> tuple[ReviewState, list[LogChange]]:
    """A judgement is ignored if a user decision added a version of its contract after `prompt_state`."""
    contracts, changes = dict(state.all_contracts), []
    for judgement in judgements:
        contract = state.contracts.get(state.resolve_alias(judgement.id))
        if not contract or (state.is_contract_blocked(contract) and not state.is_plan) or _is_final(state, contract):
            continue
        if prompt_state.sequence_number < contract.versions[-1].sequence_number < state.sequence_number:
            continue
        judged_contract = add_judgement(contract, judgement, state.sequence_number, state.round)
        if judged_contract is not contract:
            contracts[contract.id] = judged_contract
            changes.append(LogChange(contract.id, f"contract: {judgement.stance}", judgement.reason))
    return replace(state, all_contracts=contracts), changes


def accepts_draft(state: ReviewState, finding_id: str) -> bool:
    """Return whether the drafter can still change the existing contract of the finding `finding_id`."""
    contract = state.all_contracts[finding_id]
    is_frozen = contract.is_at_round_limit or contract.is_deferred or _is_final(state, contract)
    return requires_contract(state.findings[finding_id]) and not is_frozen


def reopen_plan(state: ReviewState, keep_ruling: bool = False) -> ReviewState:
    """Require a new judgement of PLAN. A ruling on it covers only the steps and findings at the time of the ruling."""
    if (plan := state.all_contracts.get(PLAN_ID)) is None:
        return state
    if plan.ruling and not keep_ruling:
        ruled_version = ContractVersion(plan.draft, state.sequence_number, state.round)
        plan = replace(plan, versions=(*plan.versions, ruled_version), ruling=None, is_deferred=False)
    plan = reopen_contract(plan, state.sequence_number, state.round)
    return replace(state, all_contracts={**state.all_contracts, PLAN_ID: plan})


def _apply_finding_drafts(state: ReviewState, drafts: tuple[Draft, ...]) -> ReviewState:
    contracts = dict(state.all_contracts)
    for draft in drafts:
        finding = state.findings[state.resolve_alias(draft.id)]
        contract = contracts.get(finding.id)
        if not requires_contract(finding) or (contract and _is_final(state, contract)):
            continue
        if contract:
            contracts[finding.id] = add_draft(contract, draft, state.sequence_number, state.round)
        else:
            version = ContractVersion(draft, state.sequence_number, state.round)
            contracts[finding.id] = Contract(finding.id, (version,), state.start.settings.contract_rounds)
    return replace(state, all_contracts=contracts)


def _apply_plan_drafts(state: ReviewState, drafts: tuple[Draft, ...]) -> ReviewState:
    """`drafts` is the whole plan. If it is empty and no finding is debated, the latest drafts are resubmitted."""
    if not drafts and state.debated_findings:
        return state
    drafts = drafts or tuple(contract.versions[-1].draft for contract in state.contracts.values())
    drafts_by_id = {draft.id: draft for draft in drafts}
    omitted_ruled_ids = [step.id for step in state.contracts.values() if step.ruling and step.id not in drafts_by_id]
    step_ids = tuple(sorted([*drafts_by_id, *omitted_ruled_ids], key=lambda step_id: step_id != PLAN_ID))
    contracts = dict(state.all_contracts)
    for step_id, draft in drafts_by_id.items():
        if step_id in contracts:
            contracts[step_id] = add_draft(contracts[step_id], draft, state.sequence_number, state.round)
        else:
            contracts[step_id] = _create_step_contract(state, draft)
    next_state = replace(state, all_contracts=contracts, plan_steps=step_ids)
    is_changed = step_ids != state.plan_steps or any(
        contracts[step_id].draft != state.all_contracts[step_id].draft for step_id in step_ids
    )
    # A new or edited step is judged as its own contract. Only PLAN covers a removal or a reordering.
    has_same_steps = tuple(step_id for step_id in step_ids if step_id in state.plan_steps) == state.plan_steps
    return reopen_plan(next_state, keep_ruling=has_same_steps) if is_changed else next_state


def _create_step_contract(state: ReviewState, draft: Draft) -> Contract:
    """A new step copies the judgement count of PLAN, so that replacing a step does not reset the round limit."""
    versions = (ContractVersion(draft, state.sequence_number, state.round),)
    if plan := state.all_contracts.get(PLAN_ID):
        return Contract(draft.id, versions, plan.judgement_limit, plan.judgement_count)
    return Contract(draft.id, versions, state.start.settings.contract_rounds)


def _is_final(state: ReviewState, contract: Contract) -> bool:
    """Return whether `contract` has a ruling that was sent to an agent, or is approved in a concluded review."""
    if contract.ruling:
        return contract.ruling.sequence_number <= state.last_sent_sequence
    return state.is_concluded and contract.is_settled


def _describe_latest_draft(contract: Contract) -> str:
    *previous_versions, latest_version = contract.versions
    if not previous_versions:
        return "contract drafted"
    is_unchanged = latest_version.draft == previous_versions[-1].draft
    return "contract sent again unchanged" if is_unchanged else "contract redrafted"

"""A contract, with its drafts, their judgements and the user's ruling, and its transitions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from codex_review.debate.types import CONTRACT_DRAFTER, CONTRACT_JUDGE, ContractChoice, Side

if TYPE_CHECKING:
    from codex_review.debate.reply import Draft, Judgement

ContractStatus = Literal["open", "approved", "ruled", "unresolved"]


@dataclass(frozen=True)
class ContractVersion:
    draft: Draft
    sequence_number: int
    round: int
    judgement: Judgement | None = None
    judgement_sequence_number: int = 0
    judgement_round: int = 0


@dataclass(frozen=True)
class ContractRuling:
    choice: ContractChoice
    draft: Draft
    sequence_number: int


@dataclass(frozen=True)
class Contract:
    id: str
    versions: tuple[ContractVersion, ...]
    judgement_limit: int
    judgement_count: int = 0
    is_deferred: bool = False
    """True if the contract was at its round limit when the user concluded the review."""
    ruling: ContractRuling | None = None

    @property
    def draft(self) -> Draft:
        """The draft of the ruling if there is one, or else the latest draft."""
        return self.ruling.draft if self.ruling else self.versions[-1].draft

    @property
    def judgement(self) -> Judgement | None:
        """The judgement of the latest draft."""
        return self.versions[-1].judgement

    @cached_property
    def status(self) -> ContractStatus:
        if self.ruling:
            return "ruled"
        if self.judgement and self.judgement.stance == "agree":
            return "approved"
        return "unresolved" if self.is_deferred else "open"

    @property
    def is_settled(self) -> bool:
        return self.status in ("approved", "ruled")

    @property
    def is_at_round_limit(self) -> bool:
        return self.status == "open" and self.judgement is not None and self.judgement_count >= self.judgement_limit

    @property
    def pending_side(self) -> Side | None:
        """The side that must respond next. It does not account for `ReviewState.is_contract_blocked`."""
        if self.status != "open" or self.is_at_round_limit:
            return None
        return CONTRACT_DRAFTER if self.judgement else CONTRACT_JUDGE

    @property
    def counter(self) -> Judgement | None:
        """The latest judgement with the stance `counter`."""
        judgements = (version.judgement for version in reversed(self.versions))
        return next((judgement for judgement in judgements if judgement and judgement.stance == "counter"), None)

    @property
    def is_draft_replaced(self) -> bool:
        """True if a ruling replaced the draft with the judge's counter or the user's text."""
        return self.ruling is not None and self.ruling.choice != CONTRACT_DRAFTER


def add_draft(contract: Contract, draft: Draft, sequence_number: int, round_number: int) -> Contract:
    """Return `contract` with `draft` as a new version. An unchanged draft is added only in response to an objection."""
    if contract.is_at_round_limit or contract.is_deferred:
        return contract
    is_unchanged = draft.model_copy(update={"id": contract.draft.id}) == contract.versions[-1].draft
    if is_unchanged and contract.pending_side != CONTRACT_DRAFTER:
        return contract
    return replace(contract, versions=(*contract.versions, ContractVersion(draft, sequence_number, round_number)))


def reopen_contract(contract: Contract, sequence_number: int, round_number: int) -> Contract:
    """If `contract` is approved, add its draft as a new version, which requires a new judgement."""
    if contract.status != "approved":
        return contract
    version = ContractVersion(contract.draft, sequence_number, round_number)
    return replace(contract, versions=(*contract.versions, version))


def add_judgement(contract: Contract, judgement: Judgement, sequence_number: int, round_number: int) -> Contract:
    """Return `contract` with `judgement` on its latest draft. An objection revokes an earlier approval."""
    if judgement.stance != "agree":
        contract = reopen_contract(contract, sequence_number, round_number)
    if contract.judgement is not None:
        return contract
    version = replace(
        contract.versions[-1],
        judgement=judgement,
        judgement_sequence_number=sequence_number,
        judgement_round=round_number,
    )
    return replace(contract, versions=(*contract.versions[:-1], version), judgement_count=contract.judgement_count + 1)

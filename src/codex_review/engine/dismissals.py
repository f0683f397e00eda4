"""Remembers the user's dismissals for the repository, and applies them to later reviews."""

from collections.abc import Iterator
from pathlib import Path

from codex_review.debate import events as ev
from codex_review.debate.dismissals import get_dismissal_id, is_dismissed_by_user
from codex_review.debate.inheritance import export_finding
from codex_review.debate.state import ReviewState
from codex_review.debate.types import ID_PREFIXES, get_id_sort_key
from codex_review.storage import review_store
from codex_review.storage.dismissals import Dismissal, DismissalSet, DismissalStore
from codex_review.workspace.quoted_code import QuoteLocator, cites_existing_code, is_quote_in_repository
from codex_review.workspace.workspace import Workspace


def add_remembered_dismissals(start: ev.Started, workspace: Workspace) -> ev.Started:
    """Return `start` with exactly the dismissals that apply to it, from its chain and from the repository."""
    if not _uses_dismissals(start):
        return start
    dismissal_set, locator = DismissalStore(workspace.root).read_dismissals(), QuoteLocator(workspace)
    findings = list(_update_chain_findings(start, dismissal_set, locator))
    listed_ids = {inherited.dismissal_id for inherited in findings}
    last_numbers = {prefix: start.last_finding_numbers.get(author, 0) for author, prefix in ID_PREFIXES.items()}
    for inherited in start.inherited_findings:
        prefix, number = get_id_sort_key(inherited.finding.id)
        last_numbers[prefix] = max(last_numbers[prefix], number)
    for dismissal in dismissal_set.dismissals:
        if dismissal.is_chain_only or dismissal.id in listed_ids:
            continue
        citation = locator.locate_quote(dismissal.finding.path, dismissal.finding.line, dismissal.finding.quote)
        if citation and citation.path in start.scope.files:
            prefix = ID_PREFIXES[dismissal.raised_by[0]]
            last_numbers[prefix] += 1
            fields = {"id": f"{prefix}{last_numbers[prefix]}", "path": citation.path, "line": citation.line}
            findings.append(
                ev.InheritedFinding(
                    finding=dismissal.finding.model_copy(update=fields),
                    raised_by=dismissal.raised_by,
                    citation=citation,
                    dismissal_reason=dismissal.reason,
                    dismissal_id=dismissal.id,
                )
            )
    return start.model_copy(update={"inherited_findings": tuple(findings)})


def are_dismissals_current(stored_state: ReviewState, new_start: ev.Started) -> bool:
    """Return whether `stored_state` has every dismissal that applies now, and none that was removed since.

    `new_start` is the prepared start of the review that `stored_state` would replace.
    """
    if not _uses_dismissals(new_start):
        return True
    stored_ids = {
        get_dismissal_id(stored_state, finding)
        for finding in stored_state.findings.values()
        if is_dismissed_by_user(finding)
    }
    current_ids = {inherited.dismissal_id for inherited in new_start.inherited_findings if inherited.dismissal_id}
    if not current_ids <= stored_ids:
        return False
    store = DismissalStore(Path(new_start.scope.root))
    return stored_ids.isdisjoint(store.read_dismissals().removed_ids)


def record_ruling(previous_state: ReviewState, state: ReviewState) -> None:
    """Store or remove a dismissal, if `state.event` is a ruling on a finding or undoes one."""
    event, start = state.event, state.start
    if not (isinstance(event, ev.Ruled | ev.RulingUndone) and _uses_dismissals(start)):
        return
    finding, previous = state.get_finding(event.id), previous_state.get_finding(event.id)
    if not (finding and previous) or (isinstance(event, ev.RulingUndone) and event.is_contract):
        return
    if is_dismissed_by_user(finding) or is_dismissed_by_user(previous):
        with DismissalStore(Path(start.scope.root)).edit_dismissals() as dismissal_set:
            if is_dismissed_by_user(finding):
                exported = export_finding(state, finding, contract=None)
                dismissal_set.add_dismissal(_create_dismissal(start, exported, event.timestamp))
            else:
                dismissal_set.remove_dismissals([get_dismissal_id(state, finding)])


def synchronize_dismissals(start: ev.Started, workspace: Workspace) -> None:
    """Delete the dismissals whose quoted code is gone, and store those that only the chain of `start` has."""
    if not _uses_dismissals(start):
        return
    store, locator = DismissalStore(workspace.root), QuoteLocator(workspace)
    applied = {inherited.dismissal_id: inherited for inherited in start.inherited_findings if inherited.dismissal_id}
    expired_ids = {
        dismissal.id
        for dismissal in store.read_dismissals().dismissals
        if dismissal.id not in applied and _is_expired(dismissal, start, locator)
    }
    if not (applied or expired_ids):
        return
    with store.edit_dismissals() as dismissal_set:
        dismissal_set.dismissals = [item for item in dismissal_set.dismissals if item.id not in expired_ids]
        for dismissal_id, inherited in applied.items():
            if not (dismissal_set.get_dismissal(dismissal_id) or dismissal_id in dismissal_set.removed_ids):
                dismissal_set.add_dismissal(_create_dismissal(start, inherited, start.timestamp))


def _uses_dismissals(start: ev.Started) -> bool:
    return start.mode != "plan" and not start.settings.is_demo


def _create_dismissal(start: ev.Started, inherited: ev.InheritedFinding, timestamp: float) -> Dismissal:
    return Dismissal(
        id=inherited.dismissal_id or "",
        review_id=start.id,
        timestamp=timestamp,
        branch=start.scope.branch,
        pull_request_number=start.scope.pull_request_number,
        finding=inherited.finding,
        raised_by=inherited.raised_by,
        reason=inherited.dismissal_reason or "",
        is_chain_only=not (inherited.finding.quote and cites_existing_code(inherited.citation)),
    )


def _update_chain_findings(
    start: ev.Started, dismissal_set: DismissalSet, locator: QuoteLocator
) -> Iterator[ev.InheritedFinding]:
    """Yield `start.inherited_findings`, updated for the dismissals that were added or removed, or have expired."""
    for inherited in start.inherited_findings:
        finding = inherited.finding
        if inherited.dismissal_id in dismissal_set.removed_ids:
            # The agents must check it: they may get no page for its file, so they could not report it again.
            yield inherited.model_copy(update={"dismissal_reason": None, "dismissal_id": None})
            continue
        dismissal = dismissal_set.get_dismissal(inherited.dismissal_id)
        if inherited.dismissal_id is None and not (dismissal := _find_late_dismissal(start, inherited, dismissal_set)):
            yield inherited
            continue
        is_chain_only = dismissal.is_chain_only if dismissal else inherited.citation.state != "verified"
        if is_chain_only or locator.locate_quote(finding.path, finding.line, finding.quote):
            fields = {"dismissal_reason": dismissal.reason, "dismissal_id": dismissal.id} if dismissal else {}
            yield inherited.model_copy(update=fields)
        elif inherited.dismissal_id is None:
            yield inherited


def _find_late_dismissal(
    start: ev.Started, inherited: ev.InheritedFinding, dismissal_set: DismissalSet
) -> Dismissal | None:
    """Return the dismissal of `inherited` in an earlier review of the chain that had already been continued."""
    finding = inherited.finding
    candidates = {
        dismissal.review_id: dismissal
        for dismissal in dismissal_set.dismissals
        if (dismissal.finding.id, dismissal.finding.title) == (finding.id, finding.title)
    }
    if not candidates:
        return None
    previous_ids = {summary.id: summary.previous_review_id for summary in review_store.list_summaries(None)}
    review_id = start.previous_review_id
    while review_id and review_id not in candidates:
        review_id = previous_ids.pop(review_id, None)
    return candidates.get(review_id or "")


def _is_expired(dismissal: Dismissal, start: ev.Started, locator: QuoteLocator) -> bool:
    """Only a review of the dismissal's own branch or request can expire it, since a request's code has no local ref."""
    finding, scope = dismissal.finding, start.scope
    return (
        not dismissal.is_chain_only
        and (dismissal.branch, dismissal.pull_request_number) == (scope.branch, scope.pull_request_number)
        and not locator.locate_quote(finding.path, finding.line, finding.quote)
        and not is_quote_in_repository(Path(scope.root), finding.path or "", finding.quote or "")
    )

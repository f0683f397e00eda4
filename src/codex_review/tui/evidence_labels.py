"""Short styled labels for evidence. A filled diamond means that a test failed on the reviewed code."""

__lazy_modules__ = ["codex_review.report.evidence"]

from typing import NamedTuple

from textual.content import Content

from codex_review.debate.contracts import Contract
from codex_review.debate.findings import Finding
from codex_review.debate.state import ReviewState
from codex_review.report.evidence import get_draft_evidence, get_running_test_ids, get_state_label, resolve_evidence

SHORT_LABEL_WIDTH = 7
LABEL_WIDTH = 16


class _EvidenceStyle(NamedTuple):
    symbol: str
    short_label: str
    style: str


_STYLES = {
    "fix verified": _EvidenceStyle("◆", "fix ✓", "bold $primary"),
    "reproduced": _EvidenceStyle("◆", "fail", "bold $error"),
    "still fails": _EvidenceStyle("◆", "fail", "bold $error"),
    "not reproduced": _EvidenceStyle("◇", "pass", "$literal"),
    "now passes": _EvidenceStyle("◇", "pass", "$literal"),
    "inconclusive": _EvidenceStyle("?", "error", "$warning"),
    "pending": _EvidenceStyle("…", "due", "$muted"),
}


def format_evidence_label(state: ReviewState, finding: Finding, abbreviate: bool = False) -> Content:
    """Return a label such as "◆ reproduced". It is empty if `finding` has no test result and no pending test."""
    is_pending = finding.id in get_running_test_ids(state)
    label = "pending" if is_pending else get_state_label(state, finding, resolve_evidence(state, finding))
    if label not in _STYLES:
        return Content()
    symbol, short_label, style = _STYLES[label]
    return Content.styled(f"{symbol} {short_label if abbreviate else label}", style)


def has_failing_test(state: ReviewState, finding: Finding) -> bool:
    """Return whether a test reproduced `finding`, with or without a verified fix."""
    return resolve_evidence(state, finding).state in ("reproduced", "fix_verified")


def format_evidence_summary(state: ReviewState, finding: Finding) -> Content:
    """Return the label, with a suffix if the results are recorded."""
    label = format_evidence_label(state, finding)
    is_recorded = label and resolve_evidence(state, finding).is_recorded
    return Content.assemble(label, (" (recorded)" if is_recorded else "", "$muted"))


def format_fix_label(state: ReviewState, contract: Contract, abbreviate: bool = False) -> Content:
    """Return the result of checking the edits of `contract`. It is empty if they are neither verified nor faulty."""
    evidence = get_draft_evidence(state, contract.draft)
    if evidence and evidence.state == "fix_verified":
        symbol, _, style = _STYLES["fix verified"]
        suffix = " (recorded)" if evidence.is_recorded and not abbreviate else ""
        return Content.assemble((symbol if abbreviate else f"{symbol} fix verified", style), (suffix, "$muted"))
    if evidence and evidence.edits_error:
        return Content.styled("!" if abbreviate else "! edits fail", "bold $warning")
    return Content()

"""Renders the Markdown report."""

from codex_review.debate.continuity import CONTINUITY_LABELS, get_continuity, is_continued_review
from codex_review.debate.contracts import Contract
from codex_review.debate.coverage import is_coverage_complete
from codex_review.debate.findings import Finding
from codex_review.debate.log import LogEntry
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES, PLAN_ID, SEVERITIES, USER
from codex_review.debate.verdict import describe_pending_reasons, describe_unread_files
from codex_review.report.attention import describe_remaining_work, format_unverified_mark
from codex_review.report.escaping import escape_block, escape_inline, format_code_block, format_code_span
from codex_review.report.evidence_sections import format_edits, format_evidence
from codex_review.report.sections import (
    format_block_quote,
    format_bullet_list,
    format_contract_status,
    format_draft_fields,
    format_finding,
    format_finding_heading,
    format_list_item,
    format_positions,
    format_ruling,
    format_section,
    format_thread,
    join_paragraphs,
)
from codex_review.report.summary import MAX_LIST_ITEM_COUNT, format_summary

_SEVERITY_HEADINGS = dict(zip(SEVERITIES, ("Critical", "Major", "Minor", "Suggestions"), strict=True))


def render_markdown_report(state: ReviewState) -> str:
    report = join_paragraphs(
        f"## Codex Review — {format_report_title(state)}",
        format_section("### Summary", format_summary(state)),
        _format_plan_sections(state) if state.is_plan else _format_code_sections(state),
        format_section("### Unresolved", _format_unresolved_items(state)),
        format_section("### Discussion Log", _format_log(state)),
    )
    return report + "\n"


def format_report_title(state: ReviewState) -> str:
    if state.phase is not ReviewPhase.FINISHED:
        has_ended = state.is_stopped or state.failures
        return f"{state.outcome.capitalize() if has_ended else 'Stopped or Still Running'}, No Verdict"
    if not is_coverage_complete(state):
        return "Incomplete, Code Left Unread"
    title = "Plan Consensus" if state.is_plan else "Consensus Report"
    if state.outcome != "consensus":
        title = "No Full Consensus"
    elif state.plan_verdict == "rejected":
        title = "Plan Rejected"
    remaining_work = describe_remaining_work(state)
    return f"{title}: {remaining_work}" if remaining_work else title


def _format_code_sections(state: ReviewState) -> str:
    placeholder = "None." if state.is_finished else "None so far."
    findings_placeholder = placeholder if is_coverage_complete(state) else "None in the code that was read."
    is_continued = is_continued_review(state)
    agreed_findings = state.get_findings_by_status("agreed")
    severity_sections = []
    for severity, heading in _SEVERITY_HEADINGS.items():
        items = (
            format_finding(finding, is_continued, format_evidence(state, finding))
            for finding in agreed_findings
            if finding.severity == severity
        )
        severity_sections.append(format_section(f"#### {heading}", join_paragraphs(*items)))
    contracts = (_format_contract(state, f"#### {contract.id}", contract) for contract in state.settled_contracts)
    fixed_items = (
        format_list_item(
            format_finding_heading(finding),
            format_positions(finding),
            format_ruling(finding),
            format_thread(finding),
            format_evidence(state, finding),
        )
        for finding in state.get_findings_by_status("fixed")
    )
    return join_paragraphs(
        format_section("### Fixed", join_paragraphs(*fixed_items) or placeholder) if is_continued else "",
        format_section("### Findings (Agreed)", join_paragraphs(*severity_sections) or findings_placeholder),
        format_section(
            "### Implementation Contracts (Agreed)",
            join_paragraphs(*contracts) or _describe_skipped_contracts(state) or placeholder,
        ),
    )


def _describe_skipped_contracts(state: ReviewState) -> str:
    if state.start.settings.contracts:
        return ""
    command = format_code_span(f"codex-review resume {state.start.id} --contracts")
    return "Skipped: the review ran with `--no-contracts`." + (
        f" To add them: {command}" if state.are_contracts_skipped else ""
    )


def _format_plan_sections(state: ReviewState) -> str:
    plan = state.contracts.get(PLAN_ID)
    if plan:
        overview = join_paragraphs(escape_block(plan.draft.approach), format_contract_status(plan))
        placeholder = "Not listed, since a ruling replaced the draft." if plan.is_draft_replaced else "None."
        changes = format_bullet_list(plan.draft.decisions) or placeholder
    else:
        overview, changes = "The plan was not reached.", "None so far."
    steps = [contract for contract in state.contracts.values() if contract is not plan]
    findings = join_paragraphs(*map(format_finding, state.get_findings_by_status("agreed")))
    return join_paragraphs(
        "### Updated Plan",
        overview,
        *(_format_contract(state, f"#### Step {number}", step) for number, step in enumerate(steps, 1)),
        "### Changes from Original Plan",
        changes,
        format_section("**The findings behind them**", findings),
    )


def _format_contract(state: ReviewState, heading_prefix: str, contract: Contract) -> str:
    heading = f"{heading_prefix}: {escape_inline(contract.draft.title)}"
    fields = format_draft_fields(contract, format_edits(state, contract))
    return join_paragraphs(heading, format_contract_status(contract), fields)


def _format_unresolved_items(state: ReviewState) -> str:
    return join_paragraphs(
        *(f"- {clause}." for clause in describe_unread_files(state, MAX_LIST_ITEM_COUNT, format_code_span)),
        *(
            _format_finding_with_positions(state, finding)
            for finding in state.get_findings_by_status("unresolved", "open")
        ),
        *(
            _format_open_contract(state, contract)
            for contract in state.contracts.values()
            if not contract.is_settled and not state.is_contract_blocked(contract)
        ),
        *(f"- {clause}." for clause in describe_pending_reasons(state.unfinished_sides)),
    )


def _format_finding_with_positions(state: ReviewState, finding: Finding) -> str:
    continuity = get_continuity(state, finding)
    label = continuity and CONTINUITY_LABELS[continuity]
    heading = " · ".join(filter(None, (format_finding_heading(finding), finding.severity, label)))
    return format_list_item(
        heading,
        escape_block(finding.why),
        format_positions(finding),
        format_ruling(finding),
        format_thread(finding),
        format_evidence(state, finding),
    )


def _format_open_contract(state: ReviewState, contract: Contract) -> str:
    if judgement := contract.judgement:
        judgement_text = join_paragraphs(
            f"**Codex**: {judgement.stance}",
            format_block_quote(judgement.reason),
            format_code_block(judgement.sketch) if judgement.sketch else "",
        )
    else:
        judgement_text = "**Codex** has not judged it."
    heading = f"**Contract {contract.id}** {escape_inline(contract.draft.title)}"
    fields = format_draft_fields(contract, format_edits(state, contract))
    return format_list_item(heading, "**Local**'s draft:", fields, judgement_text)


def _format_log(state: ReviewState) -> str:
    turn_count = sum(entry.speaker != USER for entry in state.log)
    return join_paragraphs(
        f"<details>\n<summary>Turns: {turn_count}</summary>",
        *(_format_log_entry(state, entry) for entry in state.log),
        *(_format_closed_findings(state, status) for status in ("withdrawn", "contested", "dismissed")),
        "</details>",
    )


def _format_log_entry(state: ReviewState, entry: LogEntry) -> str:
    changes = (
        f"- {escape_inline(f'{change.id} {change.description}')}"
        + format_unverified_mark(state.get_finding(change.id))
        + (f": {escape_inline(change.reason)}" if change.reason else "")
        for change in entry.changes
    )
    questions = (f"- asks: {escape_inline(question)}" for question in entry.questions)
    return join_paragraphs(
        f"**Round {entry.round}, {DISPLAY_NAMES[entry.speaker]}{' (blind)' if entry.is_blind else ''}**",
        format_block_quote(entry.message) if entry.message.strip() else "",
        "\n".join([*changes, *questions]),
    )


def _format_closed_findings(state: ReviewState, status: str) -> str:
    items = (_format_finding_with_positions(state, finding) for finding in state.get_findings_by_status(status))
    return format_section(f"**{status.capitalize()}**", join_paragraphs(*items))

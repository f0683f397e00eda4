"""The Summary section of the Markdown report: outcome, failures, scope, coverage, reviewers and answers to the task."""

from collections.abc import Iterable, Mapping

from codex_review.agents.registry import get_display_name
from codex_review.debate.coverage import get_inherited_files
from codex_review.debate.settings import AgentSettings
from codex_review.debate.state import ReviewState
from codex_review.debate.types import DISPLAY_NAMES
from codex_review.debate.verdict import format_failure, format_unreviewed_commits
from codex_review.report.attention import format_attention_sections, format_headline
from codex_review.report.coverage import describe_coverage
from codex_review.report.escaping import escape_inline, format_code_block, format_code_span
from codex_review.report.evidence import format_evidence_counts
from codex_review.report.evidence_sections import format_closed_reproductions
from codex_review.report.reviewers import describe_assignments
from codex_review.report.sections import format_block_quote, join_paragraphs
from codex_review.text import format_count, format_truncated_list

MAX_LIST_ITEM_COUNT = 50


def format_summary(state: ReviewState) -> str:
    failures = (
        join_paragraphs(
            f"{escape_inline(format_failure(side, failure.cause))} {escape_inline(failure.remedy)}",
            format_code_block(failure.stderr) if failure.stderr else "",
        )
        for side, failure in state.failures.items()
    )
    task = state.start.task
    answers = (
        join_paragraphs(
            f"**{DISPLAY_NAMES[entry.speaker]}'s {'answer' if '?' in task else 'view'}**",
            format_block_quote(entry.message),
        )
        for entry in state.log
        if task and entry.is_blind
    )
    return join_paragraphs(
        format_headline(state, format_code_span),
        *failures,
        _format_metadata(state),
        format_attention_sections(state),
        format_closed_reproductions(state),
        *answers,
    )


def describe_reviewers(state: ReviewState) -> str:
    settings = state.start.settings
    if settings.is_demo:
        return "two scripted agents, no model"
    local, codex = settings.local, settings.codex
    local_name, codex_name = get_display_name(local.program), get_display_name(codex.program)
    if local.program == codex.program:
        local_name = f"a second {local_name} conversation"
    local_details = _format_agent_details(local, state.agent_states["local"].model)
    codex_details = _format_agent_details(codex, state.agent_states["codex"].model)
    return f"{codex_name}{codex_details}, and {local_name}{local_details} as the local agent"


def _format_metadata(state: ReviewState) -> str:
    start, scope = state.start, state.start.scope
    commit_range = "..".join(commit[:10] for commit in (scope.base, scope.head) if commit)
    scope_parts = (escape_inline(scope.label), format_code_span(commit_range), format_count(len(scope.files), "file"))
    relation = "a recheck of" if start.mode == "recheck" else "which continues"
    previous_note = f", {relation} {format_code_span(start.previous_review_id)}" if start.previous_review_id else ""
    fields = {
        "Reviewed": ", ".join(filter(None, scope_parts)),
        "Files": format_truncated_list(list(map(format_code_span, scope.files))),
        "Coverage": describe_coverage(state),
        "Inherited coverage": _format_paths(get_inherited_files(state)),
        "Not required reading": _format_paths_with_reasons(
            start.reading_plan.optional_files if start.reading_plan else {}
        ),
        "Evidence": _describe_evidence_counts(state),
        "Reviewers": "" if state.reviewer_changes else describe_reviewers(state),
        "Reviewers (changed)": " ".join(describe_assignments(state)),
        "Rounds": f"{len(state.finding_rounds)} on findings, {len(state.contract_rounds)} on contracts",
        "Contracts": "" if start.settings.contracts else "skipped (`--no-contracts`)",
        "Language": escape_inline(start.settings.language or ""),
        "Review": format_code_span(start.id) + previous_note,
        "Task": escape_inline(start.task),
        "Hidden from both": _format_paths(scope.hidden_files),
        "Exposed to both": _format_paths(scope.exposed_paths),
        "Left out": _format_paths_with_reasons(scope.excluded_files),
        "Not reviewed": escape_inline(format_unreviewed_commits(state, MAX_LIST_ITEM_COUNT)),
        "Changed during the review": _format_paths(state.changed_files),
        "Limit": "reached, and no more rounds were granted" if state.is_concluded else "",
    }
    lines = [f"- **{label}:** {value}" for label, value in fields.items() if value]
    lines += [f"- **Note:** {escape_inline(notice)}" for notice in state.notices]
    return "\n".join(lines)


def _describe_evidence_counts(state: ReviewState) -> str:
    if state.is_plan or not state.findings:
        return ""
    cause = "no test ran" if state.start.settings.run_tests else "tests are off"
    return format_evidence_counts(state) or f"{cause}, so each finding is the reviewers' opinion"


def _format_agent_details(settings: AgentSettings, reported_model: str | None) -> str:
    values = (reported_model or settings.model, settings.effort, settings.profile)
    overrides = [format_code_span(value) for value in values if value]
    if settings.web:
        overrides.append("web search")
    return f" ({', '.join(overrides)})" if overrides else ""


def _format_paths_with_reasons(reasons: Mapping[str, str]) -> str:
    items = [f"{format_code_span(path)} ({escape_inline(reason)})" for path, reason in reasons.items()]
    return format_truncated_list(items, MAX_LIST_ITEM_COUNT)


def _format_paths(paths: Iterable[str]) -> str:
    return format_truncated_list(list(map(format_code_span, paths)), MAX_LIST_ITEM_COUNT)

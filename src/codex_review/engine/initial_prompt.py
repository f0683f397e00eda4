"""Builds the first prompt of a conversation. It is used for blind turns, so it must not depend on the debate."""

import json
from collections.abc import Sequence

from codex_review.debate.events import InheritedFinding, Started
from codex_review.debate.scope import Scope
from codex_review.debate.state import ReviewState
from codex_review.debate.types import Side
from codex_review.debate.validation import get_next_finding_id
from codex_review.engine.evidence_prompts import format_stored_tests
from codex_review.engine.prompt_templates import join_paragraphs, render_template, wrap_untrusted_text
from codex_review.text import format_count, replace_control_characters
from codex_review.workspace.workspace import Workspace

_MAX_PATH_COUNT = 200
"""The combined limit for the lists of reviewed, hidden and excluded files."""
_MAX_SECONDARY_PATH_COUNT = 20
"""The limit for each of the lists of hidden files, excluded files and dependency directories."""
_SUBJECTS = {"code": "code", "plan": "a plan", "recheck": "the fixes that followed a code review"}


def build_initial_prompt(state: ReviewState, side: Side, workspace: Workspace, reading_section: str = "") -> str:
    start = state.start
    return render_template(
        "first",
        subject=_SUBJECTS[start.mode],
        rules=render_template("rules"),
        context=wrap_untrusted_text("the project in brief", start.context),
        scope=_format_scope(start.scope, workspace),
        task=join_paragraphs(_format_task(start), format_stored_tests(state, workspace), reading_section),
        next_id=get_next_finding_id(state, side),
        web=f"\n{render_template('web')}\n" if start.settings.get_agent_settings(side).web else "",
    )


def _format_task(start: Started) -> str:
    paragraphs = [render_template("plan" if start.mode == "plan" else "code"), _format_continuation(start)]
    if start.intent:
        intent_block = wrap_untrusted_text("what the author says the change does", start.intent)
        paragraphs.append(f"{intent_block}\n{render_template('intent')}")
    if start.plan:
        paragraphs.append(wrap_untrusted_text("the plan", start.plan))
    if open_findings := [inherited for inherited in start.inherited_findings if inherited.dismissal_reason is None]:
        paragraphs.append(render_template("recheck"))
        records = "\n".join(map(_serialize_inherited_finding, open_findings))
        paragraphs.append(wrap_untrusted_text("the earlier findings", records))
    if dismissed := [inherited for inherited in start.inherited_findings if inherited.dismissal_reason is not None]:
        records = "\n".join(map(_serialize_inherited_finding, dismissed))
        paragraphs.append(f"{wrap_untrusted_text('the dismissed findings', records)}\n{render_template('dismissals')}")
    if start.task:
        task_block = wrap_untrusted_text("the user's own words on this review", start.task)
        paragraphs.append(f"{task_block}\n{render_template('task')}")
    if start.settings.language:
        paragraphs.append(render_template("language", language=start.settings.language))
    return join_paragraphs(*paragraphs)


def _format_continuation(start: Started) -> str:
    if not (start.previous_review_id and (plan := start.reading_plan)):
        return ""
    paged_files = list(dict.fromkeys(path for page in plan.pages for path in page.files))
    fields = [
        _format_path_list("Changed or unread", paged_files[:_MAX_PATH_COUNT], len(paged_files)),
        _format_path_list("No longer in scope", plan.removed_files[:_MAX_PATH_COUNT], len(plan.removed_files)),
        f"Unchanged and already read: {format_count(len(plan.inherited_files), 'file')}",
    ]
    block = wrap_untrusted_text("what changed since the earlier review", "\n".join(filter(None, fields)))
    return join_paragraphs(render_template("continued"), block)


def _format_scope(scope: Scope, workspace: Workspace) -> str:
    hidden_files = scope.hidden_files[:_MAX_SECONDARY_PATH_COUNT]
    excluded_files = list(scope.excluded_files)[:_MAX_SECONDARY_PATH_COUNT]
    files = scope.files[: _MAX_PATH_COUNT - len(hidden_files) - len(excluded_files)]
    dependencies = [replace_control_characters(str(directory)) for directory in workspace.dependency_directories]
    fields = [
        f"Scope: {scope.label}",
        f"Project root: {workspace.snapshot_directory}",
        f"Material folder: {workspace.input_files.path}",
        _format_path_list("Files", files, len(scope.files)),
        _format_path_list("Hidden", hidden_files, len(scope.hidden_files)),
        _format_path_list("Left out", excluded_files, len(scope.excluded_files)),
        _format_path_list("Also readable", list(map(str, workspace.list_exposed_copies())), len(scope.exposed_paths)),
        _format_path_list("Installed dependencies", dependencies[:_MAX_SECONDARY_PATH_COUNT], len(dependencies)),
    ]
    notes = [render_template("snapshot"), workspace.input_files.describe_input_files()]
    if len(files) < len(scope.files):
        file_count = format_count(len(scope.files), "file")
        list_name = workspace.input_files.path_list.name
        notes.append(f"All {file_count} in scope are listed in `{list_name}` in the material folder.")
    if scope.hidden_files:
        notes.append("Hidden files look like secrets and cannot be read. They are no reason to block.")
    if dependencies:
        notes.append("The installed dependencies lie outside the snapshot. Read them to check how a library behaves.")
    scope_block = wrap_untrusted_text("what is under review", "\n".join(filter(None, fields)))
    return join_paragraphs(scope_block, " ".join(filter(None, notes)))


def _format_path_list(title: str, paths: Sequence[str], total_count: int) -> str:
    if not total_count:
        return ""
    lines = [json.dumps(path, ensure_ascii=False) if "\n" in path else path for path in paths]
    if total_count > len(paths):
        lines.append(f"… and {total_count - len(paths):,} more")
    return "\n  ".join([f"{title}:", *lines])


def _serialize_inherited_finding(inherited: InheritedFinding) -> str:
    record = inherited.finding.model_dump(exclude_none=True)
    if inherited.dismissal_reason is not None:
        record["dismissed"] = inherited.dismissal_reason or True
    elif inherited.is_unresolved:
        record["disputed"] = True
    elif inherited.contract:
        record["contract"] = inherited.contract.model_dump(exclude={"id"})
    return json.dumps(record, ensure_ascii=False)

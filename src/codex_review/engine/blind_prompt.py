"""Builds the body of a blind turn's prompt: the instructions with the pages to read, or a follow-up."""

import json
from pathlib import Path
from textwrap import shorten

from codex_review.debate.validation import get_next_finding_id
from codex_review.engine.initial_prompt import build_initial_prompt
from codex_review.engine.prompt_templates import join_paragraphs, render_template, wrap_untrusted_text
from codex_review.engine.reading_assignment import ReadingAssignment
from codex_review.workspace.workspace import Workspace

_MAX_KEPT_FINDING_COUNT = 200
_MAX_TITLE_LENGTH = 200


def build_blind_prompt(assignment: ReadingAssignment, workspace: Workspace, *, has_initial_prompt: bool = False) -> str:
    state, side = assignment.prompt_state, assignment.side
    pages = _format_pages(assignment, workspace)
    if has_initial_prompt and assignment.earlier_result:
        next_id = get_next_finding_id(state, side)
        return render_template("follow_up", pages=pages, next_id=next_id, rules=render_template("rules"))
    skips_positions = state.start.inherited_findings and not assignment.answers_inherited_findings
    reading_section = pages and join_paragraphs(
        "# The pages",
        pages,
        render_template("shard") if assignment.is_partial else "",
        render_template("shard_recheck") if skips_positions else "",
        _format_kept_findings(assignment),
    )
    return build_initial_prompt(state, side, workspace, reading_section)


def list_page_paths(assignment: ReadingAssignment, workspace: Workspace) -> list[Path]:
    return [workspace.pages.get_path(assignment.side, number) for number in assignment.page_numbers]


def _format_pages(assignment: ReadingAssignment, workspace: Workspace) -> str:
    paths = "\n".join(f"- {path}" for path in list_page_paths(assignment, workspace))
    return paths and render_template("pages", paths=paths)


def _format_kept_findings(assignment: ReadingAssignment) -> str:
    """Return the findings of the shard's lost conversation."""
    records = "\n".join(
        json.dumps({"id": finding.id, "title": shorten(finding.title, _MAX_TITLE_LENGTH)}, ensure_ascii=False)
        for finding in assignment.kept_findings[:_MAX_KEPT_FINDING_COUNT]
    )
    return records and wrap_untrusted_text("your findings so far, which are kept and need no repeating", records)

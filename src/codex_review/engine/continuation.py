"""Carries the coverage and the open findings of a previous review into a new review or a recheck."""

from codex_review.debate.coverage import get_file_readers
from codex_review.debate.events import InheritedFinding, Started
from codex_review.debate.inheritance import get_inherited_findings
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SIDES
from codex_review.engine.chain import get_review_directory
from codex_review.workspace.comparison import Comparison
from codex_review.workspace.workspace import Workspace


def list_cited_paths(state: ReviewState) -> set[str]:
    """Return the files with an open finding."""
    return {path for finding in state.get_findings_by_status("agreed", "unresolved") if (path := finding.citation.path)}


def compare_with_previous(workspace: Workspace, previous_state: ReviewState) -> Comparison:
    paths = {path for finding in previous_state.findings.values() if (path := finding.citation.path)}
    return workspace.compare_with_review(
        previous_state.start.scope, get_review_directory(previous_state.start.id), paths
    )


def continue_review(
    start: Started, workspace: Workspace, previous_state: ReviewState, comparison: Comparison
) -> Started:
    """Return `start` as the successor of `previous_state`, and reduce the pages of `workspace` to what is unread."""
    file_readers = get_file_readers(previous_state)
    read_files = {path for path, readers in file_readers.items() if len(readers) == len(SIDES)}
    has_unread_revert = bool(file_readers.keys() - read_files - set(previous_state.start.scope.files))
    # An agent that read the pages but had not finished may still have had findings to report.
    # After a reviewer change, the pages may have been read by an agent that `start` does not use.
    if previous_state.unfinished_sides or has_unread_revert or previous_state.reviewer_changes:
        read_files.clear()
    findings = [_update_citation(item, workspace, comparison) for item in get_inherited_findings(previous_state)]
    return start.model_copy(
        update={
            "previous_review_id": previous_state.start.id,
            "reading_plan": workspace.inherit_coverage(comparison, read_files),
            "inherited_findings": tuple(findings),
        }
    )


def _update_citation(inherited: InheritedFinding, workspace: Workspace, comparison: Comparison) -> InheritedFinding:
    """Return `inherited` with its citation located in the current code, which is what the user rules on."""
    previous, quote = inherited.citation, inherited.finding.quote
    if not previous.path:
        return inherited
    path = comparison.get_current_path(previous.path)
    if comparison.differences is None:
        citation = workspace.citations.check_citation(path, previous.line, quote)
    else:
        citation = workspace.citations.follow_citation(previous, quote, path, comparison.hunks.get(previous.path, ""))
    finding = inherited.finding.model_copy(update={"path": citation.path, "line": citation.line})
    return inherited.model_copy(update={"citation": citation, "finding": finding})

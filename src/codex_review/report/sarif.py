"""Renders the agreed and unresolved findings as SARIF 2.1.0."""

import hashlib
import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from codex_review.debate.continuity import get_continuity, is_continued_review
from codex_review.debate.coverage import is_coverage_complete
from codex_review.debate.findings import Finding
from codex_review.debate.phase import ReviewPhase
from codex_review.debate.scope import Citation, Scope
from codex_review.debate.state import ReviewState
from codex_review.debate.types import SEVERITIES
from codex_review.debate.verdict import format_outcome
from codex_review.report.coverage import encode_coverage
from codex_review.report.escaping import escape_block, escape_inline
from codex_review.report.evidence import (
    describe_closure,
    describe_evidence,
    encode_evidence,
    get_closed_reproduced_findings,
    get_closure_reason,
    resolve_evidence,
)
from codex_review.report.evidence_sections import format_evidence
from codex_review.report.json_report import encode_thread
from codex_review.report.sections import format_section, format_thread, format_thread_as_text, join_paragraphs
from codex_review.text import collapse_whitespace

_RULES = {
    "critical": ("error", "Data loss, a security breach or an outage"),
    "major": ("error", "Wrong behaviour in realistic use"),
    "minor": ("warning", "Limited harm"),
    "suggestion": ("note", "No defect"),
}
_HELP_TEXT = (
    "The message has the finding's reasoning, its evidence and any agreed fix. "
    "`codex-review show` opens the whole debate, and `codex-review recheck` verifies a fix."
)
_SCHEMA_URI = "https://json.schemastore.org/sarif-2.1.0.json"
_DEPENDENCY_DIRECTORIES = frozenset({"node_modules", "site-packages", "dist-packages"})
_PROJECT_FILES = (
    "README.md", "README.rst", "README", "pyproject.toml", "package.json", "go.mod", "Cargo.toml", "Makefile",
    "LICENSE", ".gitignore",
)  # fmt: skip


def render_sarif_report(state: ReviewState) -> str:
    rules = [
        {
            "id": severity,
            "shortDescription": {"text": description},
            "fullDescription": {"text": f"A code review finding with the severity {severity}. {description}."},
            "help": {"text": _HELP_TEXT},
            "defaultConfiguration": {"level": level},
        }
        for severity, (level, description) in _RULES.items()
    ]
    failure_causes = [failure.cause for failure in state.failures.values()]
    # Code scanning closes the alerts that a successful run omits, so a run with unread code is not successful.
    is_successful = state.phase is ReviewPhase.FINISHED and is_coverage_complete(state)
    error_messages = [] if is_successful else [format_outcome(state), *failure_causes]
    notifications = [("error", message) for message in error_messages] + [
        ("warning", f"{describe_closure(state, finding)}: {get_closure_reason(finding)}")
        for finding in get_closed_reproduced_findings(state)
    ]
    run: dict[str, Any] = {
        "tool": {"driver": {"name": "codex-review", "rules": rules}},
        "invocations": [
            {
                "executionSuccessful": is_successful,
                "toolExecutionNotifications": [
                    {"level": level, "message": {"text": _escape_links(message)}} for level, message in notifications
                ],
            }
        ],
        "properties": {"review": state.start.id, "outcome": state.outcome, "coverage": encode_coverage(state)},
    }
    results = [_encode_result(state, finding) for finding in state.get_findings_by_status("agreed", "unresolved")]
    if results or is_successful:  # in SARIF, [] means no findings and a missing key means a failed run
        run["results"] = results
    # is_report() requires "version" as the first key, and the tool name in the first SIGNATURE_LENGTH bytes.
    return json.dumps({"version": "2.1.0", "$schema": _SCHEMA_URI, "runs": [run]}, ensure_ascii=False, indent=2) + "\n"


def _encode_result(state: ReviewState, finding: Finding) -> dict[str, Any]:
    citation, contract = finding.citation, state.contracts.get(finding.id)
    title = ("Unresolved: " if finding.status == "unresolved" else "") + finding.title
    path, line, location_note = _select_location(state.start.scope, citation)
    unverified_note = f"The location is unverified: {citation.note}" if citation.state == "unverified" else ""
    explanation = join_paragraphs(finding.why, unverified_note, location_note)
    location = {"artifactLocation": {"uri": quote(path), "uriBaseId": "%SRCROOT%"}, "region": {"startLine": line}}
    approach = contract.draft.approach if contract and contract.is_settled else ""
    fix = approach and f"Agreed fix: {approach}"
    evidence = resolve_evidence(state, finding)
    evidence_text = (
        "" if state.is_plan else f"Evidence: {describe_evidence(state, finding, evidence)}. {evidence.reason}"
    )
    evidence_markdown = format_evidence(state, finding, include_files=False)
    fingerprint_input = f"{citation.path}\n{collapse_whitespace(finding.cited_record.quote or '')}\n{finding.title}"
    return {
        "ruleId": finding.severity,
        "ruleIndex": SEVERITIES.index(finding.severity),
        "level": _RULES[finding.severity][0],
        "message": {
            "text": _escape_links(
                join_paragraphs(title, explanation, format_thread_as_text(finding), evidence_text.rstrip(), fix)
            ),
            "markdown": join_paragraphs(
                escape_inline(title),
                escape_block(explanation),
                format_thread(finding),
                evidence_markdown,
                format_section("Agreed fix:", escape_block(approach)),
            ),
        },
        **_encode_baseline_state(state, finding),
        "locations": [{"physicalLocation": location}],
        "partialFingerprints": {"codexReview/v1": hashlib.sha256(fingerprint_input.encode()).hexdigest()},
        "properties": {
            "id": finding.id,
            "status": finding.status,
            "continuity": get_continuity(state, finding),
            "raisedBy": finding.raised_by,
            "citation": citation.state,
            "thread": encode_thread(finding),
            "evidence": encode_evidence(evidence),
        },
    }


def _encode_baseline_state(state: ReviewState, finding: Finding) -> dict[str, str]:
    """A fixed finding has no result: code scanning ignores `baselineState`, and would keep an "absent" alert open."""
    if not is_continued_review(state):
        return {}
    return {"baselineState": "unchanged" if finding.is_inherited else "new"}


def _select_location(scope: Scope, citation: Citation) -> tuple[str, int, str]:
    """Return a path in the repository, a line number, and a note if that is not the cited file.

    GitHub rejects a whole upload if one result has no location.
    """
    path = citation.path
    if not path:
        return _select_fallback_path(scope), 1, "This finding cites no file, so its location is a placeholder."
    path_components = set(path.split("/"))
    is_external = bool(path_components & {"", "..", ".git"}) or (
        path not in scope.files and bool(path_components & _DEPENDENCY_DIRECTORIES)
    )
    if not is_external and citation.code:
        return path, max(citation.line or 1, 1), ""
    # A verified citation without code is in a deleted file.
    if not is_external and citation.state == "unverified" and (path in scope.files or _is_project_file(scope, path)):
        return path, 1, ""
    cited_location = f"{path}:{citation.line}" if citation.line else path
    note = f"This finding cites {cited_location}, which is not in the repository, so its location is a placeholder."
    return _select_fallback_path(scope), 1, note


def _select_fallback_path(scope: Scope) -> str:
    """The scope includes deleted files and is empty for a plan, so a file that exists in the checkout is preferred."""
    paths = (*scope.files, *_PROJECT_FILES)
    return next((path for path in paths if _is_project_file(scope, path)), paths[0])


def _is_project_file(scope: Scope, path: str) -> bool:
    return path not in scope.hidden_files and Path(scope.root, path).is_file()


def _escape_links(text: str) -> str:
    """Escape `[text](target)`, which SARIF parses as a link even in a plain text message."""
    return text.replace("](", "]\\(")

"""The findings of a rejected reply, which the next accepted reply of the same agent must list again."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from codex_review.debate.types import SEVERITIES, Severity, is_more_severe
from codex_review.text import collapse_whitespace, replace_control_characters

_SCALAR_PATTERN = r'"(?:[^"\\]|\\.)*+"|[\w.+-]++'
_PROPERTY_PATTERN = re.compile(rf'"(\w++)"\s*+:\s*+({_SCALAR_PATTERN})', re.DOTALL)
_OBJECT_PREFIX_PATTERN = re.compile(rf"\{{(?:[\s,]*+{_PROPERTY_PATTERN.pattern})+", re.DOTALL)
"""The opening brace of a JSON object and its leading scalar properties. The object need not be closed."""


@dataclass(frozen=True)
class FindingSummary:
    """The fields that identify a finding. In a malformed reply, any of them may be missing."""

    id: str
    title: str
    severity: Severity | None
    path: str | None
    line: int | None
    why: str


def extract_findings(text: str) -> tuple[FindingSummary, ...]:
    """Return the findings in `text`, which may be truncated, be invalid JSON or violate the reply schema."""
    findings = []
    for match in _OBJECT_PREFIX_PATTERN.finditer(text):
        fields = {name: _decode_scalar(value) for name, value in _PROPERTY_PATTERN.findall(match[0])}
        title, why = _get_string(fields, "title"), _get_string(fields, "why")
        if why.strip() or (title.strip() and "severity" in fields):  # a contract also has a title
            severity = next((name for name in SEVERITIES if name == _get_string(fields, "severity").lower()), None)
            path, line = _get_string(fields, "path") or None, fields.get("line")
            line_number = line if type(line) is int and 0 <= line < 2**31 else None
            findings.append(FindingSummary(_get_string(fields, "id"), title, severity, path, line_number, why))
    return tuple(dict.fromkeys(findings))


def find_omitted_findings(expected: Sequence[FindingSummary], actual: Sequence[FindingSummary]) -> list[FindingSummary]:
    """Return the items of `expected` with no match in `actual`. Each item of `actual` matches at most one.

    A repair may change the ID, so the title is compared first. The weaker keys never match a less severe finding.
    """
    keys: list[tuple[Callable[[FindingSummary], Hashable], bool]] = [
        (lambda finding: normalize_text(finding.title), True),
        (lambda finding: normalize_text(finding.why), False),
        (lambda finding: (finding.id, finding.path, finding.line), False),
    ]
    omitted, unmatched = list(expected), list(actual)
    for get_key, allows_downgrade in keys:
        candidates = defaultdict(list)
        for finding in sorted(unmatched, key=_get_severity_index):
            candidates[get_key(finding)].append(finding)
        # Among equal keys, the least severe are paired first, so that a more severe one is reported as omitted.
        remaining = []
        for finding in sorted(omitted, key=_get_severity_index, reverse=True):
            group = candidates[key] if (key := get_key(finding)) else []
            if group and (allows_downgrade or not is_more_severe(finding.severity, group[-1].severity)):
                group.pop()
            else:
                remaining.append(finding)
        omitted, unmatched = remaining, [finding for group in candidates.values() for finding in group]
    return sorted(omitted, key=_get_severity_index)


def normalize_text(text: str) -> str:
    return collapse_whitespace(text).casefold()


def _get_severity_index(finding: FindingSummary) -> int:
    return SEVERITIES.index(finding.severity or "critical")


def _decode_scalar(token: str) -> Any:
    try:
        return json.loads(token, strict=False)
    except ValueError:
        return token.strip('"')


def _get_string(fields: dict[str, Any], name: str) -> str:
    return replace_control_characters(value) if isinstance(value := fields.get(name), str) else ""

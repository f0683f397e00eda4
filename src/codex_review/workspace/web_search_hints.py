"""Detects that a change or a plan depends on external facts, which is a reason to enable web search."""

import re

_EXTERNAL_REFERENCE_PATTERNS = (
    (re.compile(r"\b(CVE-\d{4}-\d{4,7}|GHSA(?:-[a-z0-9]{4}){3})\b"), "it names {}"),
    # The date and character set standards are excluded, because incidental references to them are common.
    (re.compile(r"\b((?:RFC|FIPS|ISO)[ -]?(?!8601|8859|3339)\d{3,5})\b"), "it cites {}"),
    (
        re.compile(r"https://(api\.(?!example\.)(?:[a-z0-9-]{1,30}\.){1,3}(?:com|io|org|net|ai|dev|co))(?![\w.-])"),
        "it uses the API at {}",
    ),
)
_UPGRADE_PATTERN = re.compile(
    r"\b(?:upgrad|bump|downgrad|migrat)\w{0,3} (?:from )?(?!to |from |the |version )([a-z@][\w@/.-]{0,40}) "
    r"(?:(?:from )?v?\d[\w.]{0,20} to v?\d|to v?\d+\.\d)",
    re.IGNORECASE,
)
_MANIFEST_PATH_PATTERN = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|Pipfile|(requirements|constraints)[\w./-]*\.(txt|in)|package\.json"
    r"|Cargo\.toml|go\.mod|Gemfile|composer\.json|build\.gradle(\.kts)?|pubspec\.yaml|mix\.exs|[^/]*\.csproj)$"
)
_DEPENDENCY_PATTERN = re.compile(
    r"""(?<![\w@/.-])([A-Za-z@][\w@/.-]{0,60})(?:\[[\w,-]*\])?
    (?:"\ Version|["']?\ *=\ *\{\ *version)? [\s"':,=<>~^!]{1,12} v?(\d+(?:\.\w+)*)""",
    re.VERBOSE,
)
_NON_DEPENDENCY_KEY_PATTERN = re.compile(
    r"version|edition|length|width|timeout|port$|sdk$|python$|^go$|^node$", re.IGNORECASE
)


def find_search_reason_in_text(text: str) -> str | None:
    if match := _UPGRADE_PATTERN.search(text):
        return f"the version of {match[1]} changes"
    return _describe_external_reference(text)


def find_search_reason_in_diff(path: str, diff: str) -> str | None:
    lines = diff.partition("\n@@")[2].split("\n")
    added_text, removed_text = ("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "+-")
    if _MANIFEST_PATH_PATTERN.search(path):
        old_versions = dict(_DEPENDENCY_PATTERN.findall(removed_text))
        for name, version in dict(_DEPENDENCY_PATTERN.findall(added_text)).items():
            if old_versions.get(name, version) != version and not _NON_DEPENDENCY_KEY_PATTERN.search(name):
                return f"the version of {name} changes"
    return _describe_external_reference(added_text)


def _describe_external_reference(text: str) -> str | None:
    for pattern, reason_template in _EXTERNAL_REFERENCE_PATTERNS:
        if match := pattern.search(text):
            return reason_template.format(match[1])
    return None

"""Detects this program's output files, which are excluded from reviews and are the only files it overwrites."""

import re

SIGNATURE_LENGTH = 400
"""The number of leading bytes that `is_report` examines."""
_SIGNATURE_PATTERNS = (
    r"## Codex Review — ",
    r'\{\s+"format": \d+,\s+"id": "\w+",\s+"mode": ',
    r'\{\s+"version": "2\.1\.0",.*"name": "codex-review"',
    r'\{"at":[\d.]+,"type":"started",',  # a format 1 journal
    r'\{"type":"started","timestamp":[\d.]+,"format":\d+,',
    r"# Implementation brief\s+Two reviewers examined",
    r"Review [0-9a-f]{8}( \(reused\))?: |Reusing review [0-9a-f]{8}: |codex-review: ",  # redirected stderr
    r"Scope: [^\n]*\nRoot: /",  # a dry run
)


def is_report(content: bytes) -> bool:
    return bool(re.match("|".join(_SIGNATURE_PATTERNS).encode(), content[:SIGNATURE_LENGTH], re.DOTALL))

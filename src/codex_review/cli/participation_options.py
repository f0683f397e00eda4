"""Parses the values of `resume --finding` and `resume --ask`."""

import re
from argparse import ArgumentTypeError
from pathlib import Path

from codex_review.debate.types import SEVERITIES, SIDES
from codex_review.engine.options import FindingOption, QuestionOption

_FINDING_PATTERN = re.compile(r"([^\n]+?):([0-9]+):(.*)", re.DOTALL)
_QUESTION_PATTERN = re.compile(r"\s*([A-Za-z][0-9]+)(?:@([^\s:]*))?\s*:(.*)", re.DOTALL)
_MAX_LINE_DIGIT_COUNT = 9
_MAX_SHOWN_LENGTH = 80


def parse_finding(value: str) -> FindingOption:
    """Parse `PATH:LINE: TEXT` or `PATH:LINE: SEVERITY: TEXT`."""
    if not (match := _FINDING_PATTERN.fullmatch(value)):
        raise _create_error(value, "is not 'PATH:LINE: TEXT', such as 'app.py:12: The count can be 0'")
    path, line, text = match.groups()
    if len(line) > _MAX_LINE_DIGIT_COUNT or not int(line):
        raise _create_error(value, f"needs a LINE that is a positive integer of at most {_MAX_LINE_DIGIT_COUNT} digits")
    prefix, separator, remainder = text.partition(":")
    severity = next((name for name in SEVERITIES if separator and name == prefix.strip().lower()), None)
    if not (text := (remainder if severity else text).strip()):
        raise _create_error(value, "has no TEXT")
    return FindingOption(Path(path), int(line), text, severity or "major")


def parse_question(value: str) -> QuestionOption:
    """Parse `ID: TEXT` or `ID@SIDE: TEXT`."""
    if not (match := _QUESTION_PATTERN.fullmatch(value)):
        raise _create_error(value, "is not 'ID: TEXT' or 'ID@SIDE: TEXT', such as 'C1@codex: Which caller passes 0?'")
    finding_id, recipient, text = match.groups()
    if not (sides := tuple(side for side in SIDES if recipient is None or side == recipient.lower())):
        raise _create_error(value, "needs a SIDE that is local or codex")
    if not text.strip():
        raise _create_error(value, "has no TEXT")
    return QuestionOption(finding_id.upper(), text.strip(), sides)


def _create_error(value: str, cause: str) -> ArgumentTypeError:
    return ArgumentTypeError(f"{value[:_MAX_SHOWN_LENGTH]!r} {cause}")

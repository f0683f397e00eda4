"""Text helpers. Control characters in external text are replaced once, where the text enters the program."""

import re
from collections.abc import Sequence

_UNPRINTABLE_PATTERN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_ENDING_PATTERN = re.compile("\r\n|[\u2028\u2029]")


def replace_control_characters(text: str) -> str:
    """Replace control, bidi-override and lone surrogate characters. Tabs and newlines are preserved."""
    return text if text.isprintable() else _UNPRINTABLE_PATTERN.sub("\ufffd", _LINE_ENDING_PATTERN.sub("\n", text))


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_truncated_list(items: Sequence[str], max_count: int = 10) -> str:
    suffix = f" and {len(items) - max_count:,} more" if len(items) > max_count else ""
    return ", ".join(items[:max_count]) + suffix

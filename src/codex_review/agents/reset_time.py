"""Extracts the time at which a provider's limit resets from its error message."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

_MAX_DELAY_SECONDS = 366 * 86400
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION_PART = r"(\d{1,9}(?:\.\d+)?) ?(ms|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?)(?![a-z])"
_DELAY_PATTERN = rf"(?:try again|retry|resets?) (?:in|after) ((?:{_DURATION_PART}(?:,? and |,? )?)+)"
_RETRY_AFTER_PATTERN = r"retry-after\W{1,4}(\d{1,9})\b"
_LOCAL_TIME_PATTERN = r"try again at (?:([a-z]{3} \d\d?)(?:st|nd|rd|th)?, (\d{4}),? )?(\d\d?:\d\d [ap]m)"


def parse_reset_timestamp(message: str, now: float) -> float | None:
    """Return the reset time in `message` in seconds since the epoch, or None if it has none within a year of `now`."""
    message, timestamp = message.lower(), None
    if match := re.search(_DELAY_PATTERN, message):
        parts = re.findall(_DURATION_PART, match[1])
        timestamp = now + sum(float(count) * _UNIT_SECONDS.get(unit, _UNIT_SECONDS[unit[0]]) for count, unit in parts)
    elif match := re.search(_RETRY_AFTER_PATTERN, message):
        timestamp = now + int(match[1])
    elif match := re.search(_LOCAL_TIME_PATTERN, message):
        # Codex prints local time, omits today's date, and truncates the seconds, so the minute is rounded up.
        date = f"{match[1]} {match[2]}" if match[1] else f"{datetime.fromtimestamp(now).astimezone():%b %d %Y}"
        with suppress(ValueError, OverflowError):
            local_time = datetime.strptime(f"{date} {match[3]}", "%b %d %Y %I:%M %p").astimezone()
            timestamp = (local_time + timedelta(minutes=1)).timestamp()
    return timestamp if timestamp is not None and abs(timestamp - now) <= _MAX_DELAY_SECONDS else None

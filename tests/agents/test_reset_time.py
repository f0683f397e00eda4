from datetime import datetime

import pytest

from codex_review.agents.failures import create_failure
from codex_review.agents.reset_time import parse_reset_timestamp

NOW = datetime(2027, 1, 7, 12, 0).astimezone().timestamp()


@pytest.mark.parametrize(
    ("message", "expected_delay"),
    [
        ("Please try again in 1.5s.", 1.5),
        ("Please try again in 500ms.", 0.5),
        ("Please try again in 6m10s.", 370),
        ("Try again in 2 days 3 hours 4 minutes.", 183_840),
        ("Your quota will reset after 1h2m3s.", 3723),
        ("Retry-After: 30", 30),
        ("Try again at 1:30 PM.", 5460),
        ("or try again at Jan 8th, 2027 12:00 PM.", 86_460),
    ],
)
def test_reset_time_is_parsed(message, expected_delay):
    assert parse_reset_timestamp(message, NOW) == NOW + expected_delay


@pytest.mark.parametrize("message", ["Try again later.", "try again in 999999999 days", "try again at 31:99 PM"])
def test_missing_or_invalid_reset_time_is_none(message):
    assert parse_reset_timestamp(message, NOW) is None


def test_only_a_limit_has_a_reset_time():
    assert create_failure("codex", "server", "try again in 5s").failure.reset_timestamp is None
    assert "resume --wait" in create_failure("codex", "rate_limit", "try again in 5s").failure.remedy

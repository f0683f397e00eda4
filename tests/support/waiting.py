"""Polling helpers for tests that wait on another thread, task or process."""

import asyncio
import time

TIMEOUT_SECONDS = 60
POLL_INTERVAL_SECONDS = 0.01


def wait_until(predicate, description="the predicate", *, get_details=None):
    """Poll `predicate` and return its first truthy result.

    Raises AssertionError after TIMEOUT_SECONDS. The message names `description` and ends with the result of
    `get_details`, which is called only on timeout (for example to capture the screen).
    """
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := predicate()):
        _check_deadline(deadline, description, get_details)
        time.sleep(POLL_INTERVAL_SECONDS)
    return result


async def wait_until_async(predicate, description="the predicate", *, get_details=None):
    """Like wait_until(), but yield to the event loop between polls."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := predicate()):
        _check_deadline(deadline, description, get_details)
        await asyncio.sleep(POLL_INTERVAL_SECONDS)
    return result


def _check_deadline(deadline, description, get_details):
    if time.monotonic() >= deadline:
        details = f"\n{get_details()}" if get_details else ""
        raise AssertionError(f"Timed out after {TIMEOUT_SECONDS} s waiting for {description}.{details}")

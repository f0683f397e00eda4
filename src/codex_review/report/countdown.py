"""Formats the time of a scheduled retry."""

import math
from datetime import datetime


def format_local_time(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def format_countdown(retry_timestamp: float, now: float) -> str:
    minutes, seconds = divmod(max(math.ceil(retry_timestamp - now), 0), 60)
    return f"Retrying in {minutes // 60}:{minutes % 60:02}:{seconds:02}, at {format_local_time(retry_timestamp)}."

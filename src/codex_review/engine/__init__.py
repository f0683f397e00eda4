"""Runs a review: prepares it, schedules the agents' turns, and records the events."""

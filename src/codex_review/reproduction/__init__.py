"""Runs the tests that agents send, on copies of the snapshot in a sandbox."""

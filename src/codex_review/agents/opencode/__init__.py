"""The OpenCode backend."""

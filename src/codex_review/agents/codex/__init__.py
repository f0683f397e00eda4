"""The Codex CLI backend."""

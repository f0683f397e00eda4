"""The Claude Code backend."""

"""Adapters that run the agent CLIs behind one interface, with restricted access on every turn."""

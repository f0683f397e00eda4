"""Renders a review state as Markdown, JSON, SARIF or an implementation brief."""

"""Models and parsers for the output of git."""

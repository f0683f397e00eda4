"""Resolves the scope, builds the snapshot and the input files, and checks citations."""

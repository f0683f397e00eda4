"""Two coding agents review a change blind, debate it, and agree on the fixes."""

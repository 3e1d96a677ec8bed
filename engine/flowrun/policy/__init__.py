"""Grants and rules: pure decisions, no I/O."""

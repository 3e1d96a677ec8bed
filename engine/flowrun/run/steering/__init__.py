"""Reaches a live run from another process."""

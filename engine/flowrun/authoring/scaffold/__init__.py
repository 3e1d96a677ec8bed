"""The files that a new workflow starts with."""

"""Finds a script's faults without running it."""

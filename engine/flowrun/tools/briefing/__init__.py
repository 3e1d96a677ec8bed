"""Decides which instructions one agent is given, and when."""

"""Feeds the script, and decides which of its calls the record answers."""

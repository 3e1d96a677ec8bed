"""The commands that work on recorded runs."""

"""Worktrees: making them, and bringing their changes to the workspace."""

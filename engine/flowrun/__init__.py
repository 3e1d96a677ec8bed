"""Runs JavaScript workflows of AI agents."""

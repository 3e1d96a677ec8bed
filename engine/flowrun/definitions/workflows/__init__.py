"""Workflow files: finding them, and reading them without running them."""

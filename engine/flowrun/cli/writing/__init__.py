"""The commands for writing and finding workflows."""

"""The commands for those who write and reuse workflows: check, test, new and add."""

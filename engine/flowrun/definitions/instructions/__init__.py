"""Finds and reads the standing instructions to agents: CLAUDE.md files, rules and memory."""

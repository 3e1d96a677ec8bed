"""Models that are reached through the user's own Claude Code or Codex."""

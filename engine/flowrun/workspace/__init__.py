"""The user's files as git sees them: listings, snapshots and worktrees."""

"""The Environment protocol: one agent's files and shell."""

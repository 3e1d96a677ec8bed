"""Running an agent's commands in its sandbox."""

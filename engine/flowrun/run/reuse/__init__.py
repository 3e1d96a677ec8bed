"""Takes an agent's answer from an earlier run, if all that the agent was told would be the same today."""

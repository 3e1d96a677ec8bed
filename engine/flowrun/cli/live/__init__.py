"""Shows a live run on a terminal, from another process than the one that runs it."""

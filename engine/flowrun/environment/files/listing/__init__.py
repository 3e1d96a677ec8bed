"""The one listing of the real files that the agents of a run share, and what is worked out of it."""

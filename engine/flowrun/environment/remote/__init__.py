"""The Environment on another machine, reached through Temporal. It needs the "workers" extra."""

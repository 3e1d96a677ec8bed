"""Screenshot, and the browser behind it."""

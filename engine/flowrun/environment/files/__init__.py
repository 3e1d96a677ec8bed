"""Reading, searching and editing files as one agent sees them."""

"""The view of a live run that fills the terminal and takes keys."""

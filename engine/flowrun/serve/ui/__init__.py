"""`flowrun ui`: the web view of all runs."""

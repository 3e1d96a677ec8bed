"""`flowrun hook`: holds a coding agent back until its change is verified."""

"""The model of a dry run."""

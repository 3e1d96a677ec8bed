"""The back end for Linux with user namespaces."""

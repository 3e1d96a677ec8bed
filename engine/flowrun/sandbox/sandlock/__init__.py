"""The back end for Linux without user namespaces."""

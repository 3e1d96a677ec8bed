"""`flowrun worker`. It trusts nothing that it is sent with its own files."""

"""The user's real files: what git knows of them, and the one way to change them."""

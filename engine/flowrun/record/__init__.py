"""Typed events and the SQLite file that holds them."""

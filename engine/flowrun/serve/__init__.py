"""Servers through which other programs show and steer runs."""

"""Checks citations against what an agent's tools returned."""

"""Carries out one call, an agent or a step, and records its effects."""

"""Finds and reads what people write: settings, workflows, agent files, skills. Nothing is run."""

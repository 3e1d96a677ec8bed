"""`flowrun mcp`: lets a coding agent run workflows, under a ceiling that it cannot raise."""

"""One agent: the tool loop, structured output, evidence and agent files."""

"""Views of several runs: their list, their cost, and how two differ."""

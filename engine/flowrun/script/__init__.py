"""Loading a workflow, and the interpreter process that runs it."""

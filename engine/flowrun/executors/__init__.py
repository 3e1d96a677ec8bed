"""The Executor protocol, and what all executors share: the toolbox and the checks of a result."""

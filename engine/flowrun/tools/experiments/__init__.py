"""Experiments: the step `flow.experiment`, and the tool with which an agent tries one."""

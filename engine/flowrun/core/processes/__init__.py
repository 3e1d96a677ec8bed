"""The engine's own child processes: interpreters and file helpers."""

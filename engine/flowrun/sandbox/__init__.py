"""The Sandbox protocol and its back ends. They confine a process, and nothing more."""

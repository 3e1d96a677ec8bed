"""The Sandbox protocol and its back ends."""

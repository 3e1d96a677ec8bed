"""The Model protocol, its providers, throttling and prices."""

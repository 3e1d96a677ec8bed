"""The Model protocol, the back ends that serve it, and the throttling and retries in front of them."""

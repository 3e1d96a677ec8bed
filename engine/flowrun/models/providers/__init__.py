"""The back ends that reach a model over HTTP."""

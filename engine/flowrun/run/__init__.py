"""One run: scheduling calls, replay, limits and the outcome."""

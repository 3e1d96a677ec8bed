"""When live calls start and stop: the queue, the caps, and questions to the user."""

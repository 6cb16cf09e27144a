"""What a worker process does with a user's transform: build it, feed it, seed it and check it."""

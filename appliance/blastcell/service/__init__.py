"""All that knows the queue: the supervisor, the pool, publishing reports, sessions and notices."""

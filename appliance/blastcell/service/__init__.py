"""The running service: the supervisor, the queue's dispatcher, the pool of slots, sessions and notices."""

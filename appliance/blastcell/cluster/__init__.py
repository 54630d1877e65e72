"""Between the main host and its workers: the broker, what passes through it, and the checks on what comes back."""

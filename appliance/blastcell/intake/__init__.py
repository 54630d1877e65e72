"""What a sample is, and how to start it."""

"""The values that pass between the host and a guest."""

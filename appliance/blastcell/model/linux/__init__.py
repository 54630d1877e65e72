"""The records of the Linux tracer."""

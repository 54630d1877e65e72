"""Identifying the type of a file, and how to start it."""

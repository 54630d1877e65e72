"""Intake: identifying a sample, unpacking it, and reading its mail and documents."""

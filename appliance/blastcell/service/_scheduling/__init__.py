"""Deciding when and where each job runs."""

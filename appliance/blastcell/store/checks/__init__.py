"""Checks: their records, their files, and the content that waits to be analysed."""

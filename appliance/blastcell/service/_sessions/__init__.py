"""Keeping sessions: their records, quotas, pauses and copies."""

"""A run whose commands arrive later: the guest of a session."""

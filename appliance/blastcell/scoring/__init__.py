"""Rules, matching and the verdict."""

"""The pages on which rules are read, written and suppressed."""

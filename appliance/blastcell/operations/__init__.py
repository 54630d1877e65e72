"""What an operator does: bundling, installing, checking, backing up and restoring."""

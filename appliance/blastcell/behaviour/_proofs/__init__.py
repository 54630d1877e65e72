"""The proofs that a run ran and ended, taken from its replayed trace."""

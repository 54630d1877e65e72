"""The results of an analysis: its report, proofs and gaps."""

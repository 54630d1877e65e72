"""What a run has done so far, in terms that do not depend on how it was recorded."""

"""The behaviour stage: from a run's evidence to events, processes and file activity."""

"""From trace records to events, processes and file activity."""

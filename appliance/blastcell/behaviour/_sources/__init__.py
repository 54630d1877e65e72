"""Event sources: each turns one form of evidence into events. `source.py` has the interface."""

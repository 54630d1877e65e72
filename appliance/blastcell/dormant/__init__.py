"""Dormant code: what reading found and no run showed, and the variations that may wake it."""

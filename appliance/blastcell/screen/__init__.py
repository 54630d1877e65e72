"""Turning pictures of a guest's screen into PNG."""

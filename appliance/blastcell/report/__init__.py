"""Assembling and rendering reports."""

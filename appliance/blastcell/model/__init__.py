"""Typed values passed between stages."""

"""Logs and captures as samples."""

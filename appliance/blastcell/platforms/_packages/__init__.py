"""Packages, which are installed and then started in phases."""

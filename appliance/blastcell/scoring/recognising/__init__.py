"""Saying what a sample is: its capabilities, by capa, and its configuration, by MACO extractors."""

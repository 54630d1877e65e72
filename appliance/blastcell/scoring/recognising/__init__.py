"""Recognising a sample: its capabilities by capa, and its configuration by MACO extractors."""

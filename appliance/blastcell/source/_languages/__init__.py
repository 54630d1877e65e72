"""Parsing each language with tree-sitter, and translating it to the syntax that all of them share."""

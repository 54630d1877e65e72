"""The only code that keeps root: it builds and ends slots and confined children."""

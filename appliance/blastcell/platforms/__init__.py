"""The kinds of sample, one to a file, and what carries them in a guest. `_kinds.py` lists them."""

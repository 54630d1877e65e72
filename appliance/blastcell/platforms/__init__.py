"""The kinds of sample, one to a file, and the programs that run them in a guest. `kinds.py` lists them."""

"""The slot's bridge, its capture, the simulated internet and packet decoding."""

"""The back end for our Debian guests, which boot a kernel directly and carry our agent and tracer."""

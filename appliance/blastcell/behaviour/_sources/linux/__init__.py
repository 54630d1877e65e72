"""The event source for the eBPF trace of our Debian guest."""

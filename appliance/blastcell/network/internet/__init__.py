"""The simulated internet. It runs unprivileged inside a slot, and everything that it reads is hostile."""

"""One guest with its bridge and simulated internet, from a profile's snapshot until it is discarded."""

"""From what was read in a sample, and the admin's settings, to the facts that rules match."""

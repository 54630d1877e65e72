"""Programs and scripts that a Linux guest runs."""

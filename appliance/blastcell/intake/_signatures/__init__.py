"""Authenticode: finding a signature in a file, and verifying it offline."""

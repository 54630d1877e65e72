"""The blastcell command."""

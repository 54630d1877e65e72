"""The YARA rules that ship with Blastcell."""

"""Office documents: zipped, compound and RTF."""

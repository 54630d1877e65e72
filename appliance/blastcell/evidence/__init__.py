"""An analysis's folder on disk: its format, its digests, and the content that folders share. No database."""

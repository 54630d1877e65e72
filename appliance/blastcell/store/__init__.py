"""The database, blobs and evidence folders."""

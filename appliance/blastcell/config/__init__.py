"""Settings, folders and guest profiles."""

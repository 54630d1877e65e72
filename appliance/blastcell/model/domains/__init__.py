"""Facts about domain names that several stages need."""

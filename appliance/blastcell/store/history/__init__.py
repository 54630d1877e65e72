"""Past analyses: their records, searching them and deleting them."""

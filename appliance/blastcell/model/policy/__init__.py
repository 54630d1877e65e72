"""What admins and analysts have decided to trust or to excuse."""

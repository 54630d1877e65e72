"""Setting two analyses side by side."""

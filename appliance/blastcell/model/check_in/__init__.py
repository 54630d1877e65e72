"""The values of the check-in desk."""

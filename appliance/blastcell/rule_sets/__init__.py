"""The rule files in force, and what admins have decided about them."""

"""The event sources for logs that another machine has written."""

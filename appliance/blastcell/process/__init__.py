"""Services for a long-lived process: logging, forking and resource use."""

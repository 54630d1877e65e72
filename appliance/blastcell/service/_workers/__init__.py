"""Worker hosts: the role that runs on one, and the main host's view of them."""

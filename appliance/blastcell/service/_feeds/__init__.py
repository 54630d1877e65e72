"""The feeder role: samples from watched folders and mailboxes."""

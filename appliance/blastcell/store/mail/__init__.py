"""What the store knows across mails: senders, campaigns, visits to links, and answers to reporters."""

"""What every rendering of a report says of a mail."""

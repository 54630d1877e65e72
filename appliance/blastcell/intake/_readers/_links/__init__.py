"""Finding links, and where they lead."""

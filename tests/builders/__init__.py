"""Building the files that tests analyse: mail, documents, archives and packages."""

"""What the service does for a mail after its report: visiting its links, and answering its reporter."""

"""The PDFs: of an analysis, and the receipt of a check."""

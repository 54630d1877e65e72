"""Working through checks: analysing their files, and opening their images."""

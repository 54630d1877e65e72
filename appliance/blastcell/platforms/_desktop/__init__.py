"""Pages and documents, which programs that are already running open on the screen."""

"""Live sessions, as the API, the pages and the E2B routes all use them."""

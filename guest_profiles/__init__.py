"""Guest profiles, and the sources of the agent and the tracer."""

"""E2B's API, answered by sessions. docs/agents.md lists what is left out."""

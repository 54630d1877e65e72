"""What E2B's SDKs speak, answered by sessions. docs/agents.md lists what is left out."""

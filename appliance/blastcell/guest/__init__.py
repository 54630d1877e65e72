"""Images, snapshots, the hypervisor and the agent's channel."""

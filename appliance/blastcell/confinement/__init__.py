"""Namespaces, accounts and jails: starting a process that can do one job and nothing else."""

"""Capacity planning: the desk's workload under a policy, on recent traffic, and whether the roster meets it."""

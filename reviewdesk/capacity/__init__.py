"""Capacity planning: the work that a policy makes of recent traffic, and whether the roster copes with it."""

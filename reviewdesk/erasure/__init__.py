"""Erasure and retention: remove who a case was, wherever it is stored, and keep what it counts for.

`selection` finds the cases, and `planning` works out all that must change. Writing that plan to the lake commits the
erasure. `applying` carries it out there, and `local_copies` in what is derived from the lake. Every step is
idempotent, so `finishing` can repeat them after a crash.
"""

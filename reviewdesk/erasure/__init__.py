"""Erasure and retention: remove what identifies a case, wherever it is stored, and leave the statistics unchanged.

`selection` or `retention` finds the cases, and `plan` works out all that must change. Writing that plan to the lake
commits the erasure. `applying` carries it out there, and `local_copies` in what is derived from the lake. Every step
is idempotent, so `finishing` can repeat them after a crash.
"""
